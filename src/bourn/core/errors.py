"""The one exception that bourn raises on purpose."""


class InputError(ValueError):
    """An argument or a file cannot be used. The message says which, why, and what to do."""


class ConvergenceWarning(RuntimeWarning):
    """A fit stopped short of a maximum, or at one that is not unique. Its result says why."""
