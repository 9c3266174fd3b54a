"""Which of an implementation's candidates may be tried on a case, and in which order."""

from collections.abc import Iterator, Sequence

from gpudash.impls.base import Candidate, Problem
from gpudash.sessions.records import FAILURES, Trial
from gpudash.worker.dropped import Dropped


class Field:
    """The candidates, less those that have failed on this case or been dropped for the device."""

    def __init__(
        self,
        problem: Problem,
        candidates: Sequence[Candidate],
        casualties: Sequence[Trial],
        dropped: Dropped | None,
    ) -> None:
        """`casualties` failed in an earlier attempt at this case. Only ours have a `dropped`."""
        self._problem, self._dropped = problem, dropped
        self._by_config = {each.config: each for each in candidates}
        self.casualties = [each for each in casualties if each.config in self._by_config]
        for trial in self.casualties:
            self.note(trial)
        self.settle(True)
        fallen = {each.config for each in self.casualties}
        self.standing = {c: each for c, each in self._by_config.items() if c not in fallen}
        self.passed_over: list[Trial] = []

    def note(self, trial: Trial) -> None:
        if self._dropped and trial.status in FAILURES and not trial.passing:
            self._dropped.drop(self._problem, self._by_config[trial.config], trial)

    def settle(self, any_works: bool) -> None:
        """Where every variant fails, the case or the machine is the likelier cause."""
        if self._dropped:
            self._dropped.settle(keep=any_works)

    def why_dropped(self, candidate: Candidate) -> str:
        return self._dropped.why(self._problem, candidate) if self._dropped else ""

    def in_order(self) -> Iterator[Candidate]:
        """A family that fails on the way loses its remaining places at once."""
        for candidate in self.standing.values():
            if reason := self.why_dropped(candidate):
                self.passed_over.append(Trial(candidate.config, "skipped", reason=reason))
            else:
                yield candidate

    def last_resorts(self) -> Iterator[Candidate]:
        """Plain variants that failed on another case. They are checked like any other."""
        for trial in list(self.passed_over):
            if not self.standing[trial.config].family:
                self.passed_over.remove(trial)
                yield self.standing[trial.config]
