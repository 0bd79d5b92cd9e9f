"""Who may use this door now, what it asks of them, and when it stands unlocked."""

from collections.abc import Iterable, Iterator
from datetime import date, datetime, time, timedelta
from functools import cached_property
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from edge_runtime.bundle.roster import (
    EVERY_DOOR,
    MINUTES_A_DAY,
    CardFormat,
    Factors,
    Permit,
    Person,
    Requirement,
    Rules,
    Span,
    folded,
)
from edge_runtime.errors import FacelatchError
from edge_runtime.reasons import Reason

_WITHOUT_RULES = Rules("", (Permit((), (EVERY_DOOR,), everyone=True),))


class Access:
    """The roster and the rules as they apply at one door.

    If `door` is None, the permits of any door count, a face is enough and nothing is scheduled.
    Every `now` is None while the clock cannot be trusted. An unknown time zone counts as the same.
    """

    def __init__(self, people: Iterable[Person], rules: Rules | None, door: str | None) -> None:
        self._people = {person.name: person for person in people}
        # Without rules, days begin and end in the device's own time zone.
        self._zone: ZoneInfo | None = None
        self._knows_zone = True
        try:
            self._zone = site_zone(rules) if rules else None
        except FacelatchError:
            self._knows_zone = False
        rules = rules or _WITHOUT_RULES
        self.card_format: CardFormat = rules.card_format
        self._holidays = frozenset(rules.holidays)
        here = set() if door is None else {folded(door), EVERY_DOOR}
        self._permits = [rule for rule in rules.permits if not here or here & set(rule.doors)]
        self._requirements = [rule for rule in rules.requirements if here & set(rule.doors)]
        self._schedules = [rule for rule in rules.unlock_schedules if here & set(rule.doors)]

    @property
    def has_rule(self) -> bool:
        """False when the rules let nobody through this door, as after a slip in its name."""
        return bool(self._permits)

    @property
    def has_schedule(self) -> bool:
        return bool(self._schedules)

    @property
    def needs_reader(self) -> bool:
        """Whether at some hour a face is not enough."""
        return not all(rule.factors.met_by({"face"}) for rule in self._requirements)

    @cached_property
    def needs_clock(self) -> bool:
        return (
            self.has_schedule
            or any(rule.hours is not None for rule in self._requirements)
            or any(self.refusal(name, None) is Reason.CLOCK_UNTRUSTED for name in self._people)
        )

    def person(self, name: str) -> Person | None:
        return self._people.get(name)

    def holder(self, card: str) -> Person | None:
        """`card` is in the form that credentials.py gives."""
        return self._holders.get(card)

    @cached_property
    def _holders(self) -> dict[str, Person | None]:
        holders: dict[str, Person | None] = {}
        for person in self._people.values():
            if person.card:
                # Training refuses a shared card. Should one get here, it is nobody's.
                holders[person.card] = None if person.card in holders else person
        return holders

    def pin_matches(self, name: str, pin: str) -> bool:
        """Slow by design, and releases the GIL: call it away from the camera's thread."""
        from edge_runtime.decision.credentials import pin_matches

        person = self._people.get(name)
        return person is not None and pin_matches(pin, person.pin_hash)

    def refusal(self, name: str, now: datetime | None) -> Reason | None:
        """None lets the person in, once they have shown the factors that the door asks for."""
        person = self._people.get(name)
        if person is None:
            return Reason.REMOVED
        groups = set(person.groups)
        permits = [p for p in self._permits if p.everyone or not groups.isdisjoint(p.groups)]
        if not permits:
            return Reason.NOT_PERMITTED
        any_hour = any(permit.hours is None for permit in permits)
        if any_hour and person.hours is None and not (person.valid_from or person.valid_until):
            return None
        if now is None or not self._knows_zone:
            return Reason.CLOCK_UNTRUSTED
        local = now.astimezone(self._zone)
        if person.valid_from and not all(self._past(local, person.valid_from, person.from_time)):
            return Reason.NOT_YET_VALID
        if person.valid_until and self._expired(local, person.valid_until, person.until_time):
            return Reason.EXPIRED
        if self._within(person.hours, local, on_holidays=True) and any(
            self._within(permit.hours, local, permit.on_holidays) for permit in permits
        ):
            return None
        return Reason.OUTSIDE_HOURS

    def factors(self, now: datetime | None) -> Factors:
        """What the door asks for: enough for every rule that applies, or that may apply."""
        if now is None or not self._knows_zone:
            asked = {rule.factors for rule in self._requirements}
            if all(rule.hours is not None for rule in self._requirements):
                asked.add(Factors.FACE)
        else:
            local = now.astimezone(self._zone)
            asked = {rule.factors for rule in self._requirements if self._applies(rule, local)}
        if asked == {Factors.FACE_OR_CARD}:
            return Factors.FACE_OR_CARD
        needed = Factors.FACE.named.union(*(f.named for f in asked - {Factors.FACE_OR_CARD}))
        return Factors(" and ".join(name for name in ("face", "card", "pin") if name in needed))

    def unlocked(self, now: datetime | None, last_entry: datetime | None) -> bool:
        """Whether a schedule holds the door unlocked. `last_entry` is its last grant's time."""
        if now is None or not self._knows_zone or not self._schedules:
            return False
        local = now.astimezone(self._zone)
        if local.date() in self._holidays:
            return False
        for schedule in self._schedules:
            current = set(self._spans(schedule.hours, local, on_holidays=False))
            if current and not schedule.after_first_entry:
                return True
            if current and last_entry is not None and last_entry <= now:
                then = last_entry.astimezone(self._zone)
                if current & set(self._spans(schedule.hours, then, on_holidays=False)):
                    return True
        return False

    def _applies(self, rule: Requirement, local: datetime) -> bool:
        return self._within(rule.hours, local, rule.on_holidays) != rule.outside

    def _within(self, hours: tuple[Span, ...] | None, local: datetime, on_holidays: bool) -> bool:
        return hours is None or any(self._spans(hours, local, on_holidays))

    def _spans(
        self, hours: tuple[Span, ...], local: datetime, on_holidays: bool
    ) -> Iterator[tuple[date, Span]]:
        """Each span that holds this moment, with the day on which it began."""
        for days_ago in (0, 1):
            day = local.date() - timedelta(days_ago)
            minute = days_ago * MINUTES_A_DAY + local.hour * 60 + local.minute
            if on_holidays or day not in self._holidays:
                for span in hours:
                    if day.weekday() in span.weekdays and span.start <= minute < span.end:
                        yield day, span

    def _expired(self, local: datetime, day: date, at: time | None) -> bool:
        return local.date() > day if at is None else any(self._past(local, day, at))

    def _past(self, local: datetime, day: date, at: time | None) -> list[bool]:
        """One answer for each reading of `at`, which has two when the clocks change."""
        if at is None or local.date() != day:
            return [local.date() >= day]
        moment = datetime.combine(day, at, self._zone)
        return [local.timestamp() >= moment.replace(fold=fold).timestamp() for fold in (0, 1)]


def site_zone(rules: Rules) -> ZoneInfo:
    try:
        return ZoneInfo(rules.timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise FacelatchError(
            f"the rules' time zone {rules.timezone!r} is unknown here. Upgrade the tzdata package."
        ) from None
