"""Who one visit's looks show, whether they are live, and whether they may enter."""

import math
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from edge_runtime.decision.evidence import Evidence, Thresholds
from edge_runtime.decision.factors import FACTOR_SECONDS, Credentials
from edge_runtime.decision.liveness import SignsOfLife
from edge_runtime.decision.visit import Look, Verdict
from edge_runtime.fusion.ranking import Ranking
from edge_runtime.reasons import Reason

# Why a recognized person may not enter just now, or None. It is asked at the moment of deciding.
Permission = Callable[[str], Reason | None]

# In decades below the threshold: worth another look at once, and reported as a weak match.
PROMISING = -3.0
_WEAK = -1.5
_HISTORY = 64
NEEDS_MORE = {Reason.NEEDS_CARD, Reason.NEEDS_PIN}
# Refusals that may pass while the visitor stands there. Any other is the visit's answer.
_PASSING = {Reason.STALE_FRAME, Reason.SLOWED, Reason.LOOKALIKE, Reason.UNCALIBRATED, *NEEDS_MORE}


@dataclass(frozen=True)
class Criteria:
    """What a bundle and a door ask of every visit."""

    names: Sequence[str]
    thresholds: Thresholds
    # Signatures whose dot product is below this belong to different people.
    different_below: float
    new_ranking: Callable[[], Ranking]
    permission: Permission
    needs_life: bool
    # Why this bundle lets nobody in, if so.
    never_grants: Reason | None = None
    # None at a door without readers.
    credentials: Credentials | None = None


@dataclass(frozen=True)
class _Proof:
    """A live face that was confirmed."""

    seconds: float
    # Whom it may be, the best first, and those of them whom it matches in their own right.
    candidates: list[str]
    supported: list[str]


def refusal_of_all(permission: Permission, names: Sequence[str]) -> Reason | None:
    """People who cannot be told apart get in only if each of them may."""
    refusals = [permission(name) for name in names]
    return Reason.LOOKALIKE if any(refusals) and not all(refusals) else refusals[0]


class Case:
    def __init__(self, criteria: Criteria) -> None:
        self._criteria = criteria
        self._life = SignsOfLife()
        self._proof: _Proof | None = None
        self._hindrances: Counter[Reason] = Counter()
        self._doubts: Counter[Verdict] = Counter()
        self.evidence = Evidence(criteria.thresholds)
        self.ranking = criteria.new_ranking()
        self.history: deque[tuple[int, float]] = deque(maxlen=_HISTORY)
        # The most evidence that the visit has had, in decades, and whom it was for.
        self.margin, self.closest = -math.inf, ""
        # Why the visitor is being kept waiting.
        self.hint: Reason | None = None

    @property
    def promising(self) -> bool:
        return self.evidence.latest > PROMISING

    @property
    def nearest(self) -> str | None:
        """Whom the papers' fusion ranks first. It names somebody even for a stranger."""
        names = self._criteria.names
        return names[int(self.ranking.posterior.argmax())] if names and self.history else None

    def hinder(self, reason: Reason) -> None:
        """Note a frame that could not be used."""
        self._hindrances[reason] += 1
        self.hint = reason

    def weigh(self, look: Look, frame: int, seconds: float) -> bool:
        """Add a look. True if it shows a confirmed, live face, so that `decide` may be called."""
        self._fuse(look, frame)
        criteria, evidence = self._criteria, self.evidence
        # A face that does not itself match lends no life to the one that the window points to.
        if not evidence.present:
            return False
        doubt = None
        if criteria.needs_life:
            # By group, since look-alikes can swap places from one look to the next.
            group = int(criteria.thresholds.lookalike_groups[evidence.candidates[0]])
            doubt = self._life.doubt(group, look.sign_of_life())
        if not evidence.confirmed:
            return False
        names = {index: criteria.names[index] for index in evidence.candidates}
        if doubt:
            self._proof = None
            self._wait(Verdict(False, doubt, frozenset(names.values())))
            return False
        supported = [name for index, name in names.items() if evidence.supports(index)]
        self._proof = _Proof(seconds, list(names.values()), supported)
        return True

    def is_proven(self, seconds: float) -> bool:
        """Whether a card or a PIN could still join the face."""
        return self._proof is not None and seconds - self._proof.seconds <= FACTOR_SECONDS

    def decide(self, seconds: float, slowed: bool, *, on_look: bool) -> Verdict | None:
        """The verdict, if it is final. Between looks only a card or a PIN can bring one."""
        criteria, proof, credentials = self._criteria, self._proof, self._criteria.credentials
        assert proof is not None
        person, shown, missing = None, ["face"], None
        if credentials:
            person, shown = credentials.shown_by(proof.supported, seconds)
            missing = credentials.missing(shown)
        if not (on_look or person):
            return None
        names = [person] if person else proof.candidates
        reason = criteria.never_grants or refusal_of_all(criteria.permission, names) or missing
        reason = reason or (Reason.SLOWED if slowed and not person else None)
        granted = Reason.LOOKALIKE if names[1:] else Reason.RECOGNIZED
        verdict = Verdict(reason is None, reason or granted, frozenset(names), tuple(shown))
        if reason in _PASSING:
            self._wait(verdict)
            return None
        if credentials:
            credentials.spend(verdict)
        return verdict

    def _wait(self, doubt: Verdict) -> None:
        self._doubts[doubt] += 1
        self.hint = doubt.reason

    def denial(self) -> Verdict:
        """The verdict if the visit ended now: what most stood in its way."""
        # A face that was proven in the end lacked only its card or PIN.
        if lacking := [doubt for doubt in self._doubts if doubt.reason in NEEDS_MORE]:
            return lacking[-1]
        if self._doubts:
            return self._doubts.most_common(1)[0][0]
        looks, nearly = self.evidence.looks, self.margin > _WEAK
        hindrance = max(self._hindrances, key=self._hindrances.__getitem__, default=None)
        if looks and self._criteria.never_grants is Reason.UNCALIBRATED:
            return Verdict(False, Reason.UNCALIBRATED)
        if looks == 0 or (looks == 1 and nearly):
            return Verdict(False, hindrance or Reason.TOO_BRIEF)
        return Verdict(False, Reason.WEAK_MATCH if nearly else Reason.UNKNOWN)

    def _fuse(self, look: Look, frame: int) -> None:
        evidence = self.evidence
        evidence.add(look.reading)
        if self._criteria.names and not self.ranking.settled:
            self.ranking.add(look.posterior())
        # One lucky look makes no near miss, so the second starts afresh.
        if evidence.looks == 2:
            self.margin = -math.inf
        if evidence.best is not None and self.promising and evidence.fused > self.margin:
            self.margin, self.closest = evidence.fused, self._criteria.names[evidence.best]
        self.history.append((frame, round(max(evidence.fused, -99.0), 2)))
        self.hint = Reason.UNKNOWN if evidence.looks > 1 and not self.promising else None
