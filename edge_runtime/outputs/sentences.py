"""Events in the few words that a home's logbook has room for."""

from edge_runtime.log.events import Event
from edge_runtime.reasons import Reason

# Home Assistant drops a state of over 255 characters, and takes these words for "no value".
_LONGEST_NAME = 150
_RESERVED = {"None", "unknown", "unavailable"}
_NOTICES = {
    "remote": "Unlocked remotely",
    "exit_button": "Unlocked by the exit button",
    "forced": "Alarm: forced open",
    "held_open": "Alarm: held open",
    "repeated_failures": "Alarm: repeated failed attempts",
    "camera_covered": "Alarm: camera covered",
}
_CAUSES = {
    "disabled": "remote_unlock is off",
    "no_login": "the broker lets anyone in",
    "clock_untrusted": "the door's clock is not set",
    "expired": "the command came late, or the clocks disagree",
    "in_the_future": "the clocks disagree",
}


def is_stranger(event: Event) -> bool:
    """A face that was seen well, and is nobody's who lives here."""
    return not event.get("person") and event["reason"] in (Reason.UNKNOWN, Reason.WEAK_MATCH)


def came_to_door(event: Event) -> bool:
    return bool(event["reason"] != Reason.TOO_FAR)


def visitor(event: Event) -> str:
    if name := event.get("person"):
        return f'"{name}"' if name in _RESERVED else str(name)[:_LONGEST_NAME]
    if event.get("decision") == "granted":
        return "A resident"
    return "A stranger" if is_stranger(event) and not event.get("erased") else "Someone"


def visit(event: Event) -> str:
    if event.get("decision") == "granted":
        return f"{visitor(event)} was let in by {' and '.join(event.get('factors') or ['face'])}"
    cause = "" if is_stranger(event) else f" ({_words(event['reason'])})"
    return f"{visitor(event)} was refused{cause}"


def notice(event: Event) -> str:
    """For an unlock, an alarm or a refused command."""
    reason = event["reason"]
    if "refused" in event:
        return f"{event['refused'].capitalize()} refused ({_CAUSES.get(reason, _words(reason))})"
    return _NOTICES[reason]


def _words(reason: str) -> str:
    return reason.replace("_", " ")
