"""What is decided from all the rows of a file, such as the order of its dates, read in blocks.

A block that has not been told a verdict goes by its own rows, and notes what it saw. Once all the
blocks have been heard, those that decided wrongly are read again.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

Rule = Callable[[list[Any]], Any]  # from the evidence of each block, in order, to a verdict


class _Heard(NamedTuple):
    evidence: Any
    rule: Rule
    verdict: Any


class Hearing:
    """The questions that came up in reading one block."""

    def __init__(self, verdicts: dict[str, Any]) -> None:
        self._told = verdicts
        self.heard: dict[str, _Heard] = {}

    def decide(self, question: str, evidence: Any, rule: Rule) -> Any:
        verdict = self._told[question] if question in self._told else rule([evidence])
        self.heard[question] = _Heard(evidence, rule, verdict)
        return verdict

    def agrees(self, verdicts: dict[str, Any]) -> bool:
        return all(own.verdict == verdicts[question] for question, own in self.heard.items())


def verdicts_of(hearings: Sequence[Hearing]) -> dict[str, Any]:
    rules = {question: own.rule for each in hearings for question, own in each.heard.items()}
    return {
        question: rule([h.heard[question].evidence for h in hearings if question in h.heard])
        for question, rule in rules.items()
    }


def mostly(margins: list[int]) -> bool:
    """The rule for a vote, in which each block gives its ayes less its noes."""
    return sum(margins) > 0
