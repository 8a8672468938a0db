"""What the states of a `bourn.HMM` emit. See docs/hmm.md."""

from bourn.discrete.emissions.autoregressive import Autoregressive
from bourn.discrete.emissions.base import Emission
from bourn.discrete.emissions.categorical import Categorical
from bourn.discrete.emissions.composite import Mixture, Product
from bourn.discrete.emissions.exponential import Gamma, Poisson, VonMises
from bourn.discrete.emissions.given import Custom, LogLikelihoods
from bourn.discrete.emissions.normal import Normal

__all__ = [
    "Autoregressive",
    "Categorical",
    "Custom",
    "Emission",
    "Gamma",
    "LogLikelihoods",
    "Mixture",
    "Normal",
    "Poisson",
    "Product",
    "VonMises",
]
