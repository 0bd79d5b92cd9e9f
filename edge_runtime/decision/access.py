"""Whether a recognized person may use this door now."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from edge_runtime.bundle.roster import EVERY_DOOR, MINUTES_A_DAY, Permit, Person, Rules, folded
from edge_runtime.errors import FacelatchError
from edge_runtime.reasons import Reason


class Access:
    """The roster and the rules as they apply at one door, or at any door if `door` is None."""

    def __init__(self, people: Iterable[Person], rules: Rules | None, door: str | None) -> None:
        self._people = {person.name: person for person in people}
        self._rules = rules
        # Without rules, days begin and end in the device's own time zone.
        self._zone = site_zone(rules) if rules else None
        self._holidays = frozenset(rules.holidays if rules else ())
        self._permits = [
            permit
            for permit in (rules.permits if rules else ())
            if door is None or {folded(door), EVERY_DOOR} & set(permit.doors)
        ]

    @property
    def has_rule(self) -> bool:
        """False when the rules let nobody through this door, as after a slip in its name."""
        return self._rules is None or bool(self._permits)

    @property
    def needs_clock(self) -> bool:
        return any(self.refusal(name, None) is Reason.CLOCK_UNTRUSTED for name in self._people)

    def refusal(self, name: str, now: datetime | None) -> Reason | None:
        """None lets the person in. `now` is None while the clock cannot be trusted."""
        person = self._people.get(name)
        if person is None:
            return Reason.REMOVED
        permits = [permit for permit in self._permits if set(permit.groups) & set(person.groups)]
        if self._rules is not None and not permits:
            return Reason.NOT_PERMITTED
        any_hour = self._rules is None or any(permit.hours is None for permit in permits)
        if any_hour and person.valid_from is None and person.valid_until is None:
            return None
        if now is None:
            return Reason.CLOCK_UNTRUSTED
        local = now.astimezone(self._zone)
        if person.valid_from is not None and local.date() < person.valid_from:
            return Reason.NOT_YET_VALID
        if person.valid_until is not None and local.date() > person.valid_until:
            return Reason.EXPIRED
        if any_hour or any(self._covers(permit, local) for permit in permits):
            return None
        return Reason.OUTSIDE_HOURS

    def _covers(self, permit: Permit, local: datetime) -> bool:
        for days_ago in (0, 1):
            day = local.date() - timedelta(days_ago)
            minute = days_ago * MINUTES_A_DAY + local.hour * 60 + local.minute
            if day in self._holidays and not permit.on_holidays:
                continue
            for span in permit.hours or ():
                if day.weekday() in span.weekdays and span.start <= minute < span.end:
                    return True
        return False


def site_zone(rules: Rules) -> ZoneInfo:
    try:
        return ZoneInfo(rules.timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise FacelatchError(
            f"the rules' time zone {rules.timezone!r} is unknown here. Upgrade the tzdata package."
        ) from None
