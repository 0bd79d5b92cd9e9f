"""One visit, from first sight to its verdict. Pure: it is told what was seen, and when."""

from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from edge_runtime.arrays import Array
from edge_runtime.decision.evidence import Evidence, Thresholds
from edge_runtime.decision.liveness import SignsOfLife
from edge_runtime.decision.throttle import Throttle
from edge_runtime.reasons import Reason
from edge_runtime.vision.liveness import Sign

Access = Callable[[str], Reason | None]

# In decades below the threshold: worth another look at once, and reported as a weak match.
_PROMISING = -3.0
_WEAK = -1.5
_HISTORY = 64


@dataclass(frozen=True)
class Policy:
    names: Sequence[str]
    thresholds: Thresholds
    access: Access
    throttle: Throttle
    needs_life: bool
    # Why this bundle lets nobody in, if so.
    bar: Reason | None = None


@dataclass(frozen=True)
class Verdict:
    granted: bool
    reason: Reason
    person: str | None = None
    # Who a grant may have been for: more than one when look-alikes were not told apart.
    among: frozenset[str] = frozenset()


class Case:
    def __init__(self, policy: Policy, arrived_at: float) -> None:
        self._policy = policy
        self._arrived_at = arrived_at
        self._life = SignsOfLife()
        self._hindrances: Counter[Reason] = Counter()
        self._refusals: Counter[Verdict] = Counter()
        self.evidence = Evidence(policy.thresholds)
        self.history: deque[tuple[int, float]] = deque(maxlen=_HISTORY)
        # Why the visitor is being kept waiting.
        self.hint: Reason | None = None

    @property
    def promising(self) -> bool:
        return self.evidence.latest > _PROMISING

    def hinder(self, reason: Reason) -> None:
        """Note a frame that could not be used."""
        self._hindrances[reason] += 1
        self.hint = reason

    def weigh(
        self, match: Array, sign: Callable[[], Sign | Reason], frame: int, seconds: float
    ) -> Verdict | None:
        """Add a look, and return the verdict if it is final. `sign` is asked only on a match."""
        evidence = self.evidence
        evidence.add(match)
        self.history.append((frame, round(max(evidence.fused, -99.0), 2)))
        self.hint = Reason.UNKNOWN if evidence.looks > 2 and not self.promising else None
        if not evidence.candidates:
            return None
        names = [self._policy.names[index] for index in evidence.candidates]
        person = names[0] if len(names) == 1 else None
        doubt = self._policy.bar
        if doubt is None and self._policy.needs_life:
            # By lookalike_groups, since look-alikes can swap places from one look to the next.
            who = int(self._policy.thresholds.lookalike_groups[evidence.candidates[0]])
            doubt = self._life.doubt(who, sign())
        if not evidence.confirmed:
            return None
        if doubt is Reason.NO_LIVENESS_MODEL:
            return Verdict(False, doubt, person)
        if doubt is None:
            refusals = [self._policy.access(name) for name in names]
            if refusals[0] and all(refusals):
                return Verdict(False, refusals[0], person)
            if any(refusals):
                doubt = Reason.LOOKALIKE
            elif self._policy.throttle.holds(self._arrived_at, seconds):
                doubt = Reason.SLOWED
            else:
                reason = Reason.RECOGNIZED if person else Reason.LOOKALIKE
                return Verdict(True, reason, person, frozenset(names))
        self._refusals[Verdict(False, doubt, person)] += 1
        self.hint = doubt
        return None

    def denial(self) -> Verdict:
        """The verdict if the visit ended now: what most stood in its way."""
        if self._refusals:
            return self._refusals.most_common(1)[0][0]
        looks, nearly = self.evidence.looks, self.evidence.fused > _WEAK
        hindrance = max(self._hindrances, key=self._hindrances.__getitem__, default=None)
        if looks and self._policy.bar is Reason.UNCALIBRATED:
            return Verdict(False, Reason.UNCALIBRATED)
        if looks == 0 or (looks == 1 and nearly):
            return Verdict(False, hindrance or Reason.TOO_BRIEF)
        return Verdict(False, Reason.WEAK_MATCH if nearly else Reason.UNKNOWN)
