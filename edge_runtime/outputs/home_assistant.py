"""The door as a device that Home Assistant discovers."""

import hashlib
from typing import Any

from edge_runtime.log.events import Event
from edge_runtime.outputs.topics import topic
from edge_runtime.settings.model import Settings

BIRTH_TOPIC = "homeassistant/status"
_EVENT_TYPES = (
    "granted",
    "denied",
    "exit_button",
    "remote",
    "forced",
    "held_open",
    "repeated_failures",
)
_UNLOCK = '{"command": "unlock", "time": {{ now().timestamp() }} }'


def device_id(door: str) -> str:
    return f"facelatch_{hashlib.sha256(door.encode()).hexdigest()[:12]}"


def discovery_topic(door: str) -> str:
    return f"homeassistant/device/{device_id(door)}/config"


def live_event(event: Event) -> dict[str, Any] | None:
    """The payload for the event entity, which must never fire for what happened earlier."""
    kind = event.get("decision", event["reason"])
    if (
        event["late"]
        or event["type"] not in {"visit", "unlock", "alarm"}
        or kind not in _EVENT_TYPES
    ):
        return None
    return {"event_type": kind} | {key: event.get(key) for key in ("person", "reason", "seq")}


def discovery(settings: Settings) -> dict[str, Any]:
    name, door = settings.name, settings.door
    health = topic(name, "health")

    def flag(label: str, condition: str, **more: str) -> dict[str, Any]:
        template = f"{{{{ 'ON' if {condition} else 'OFF' }}}}"
        state = {"state_topic": health, "value_template": template}
        return {"platform": "binary_sensor", "name": label, **state, **more}

    def figure(label: str, key: str, **more: str) -> dict[str, Any]:
        state = {"state_topic": health, "value_template": f"{{{{ value_json.{key} }}}}"}
        return {
            "platform": "sensor",
            "name": label,
            "entity_category": "diagnostic",
            **state,
            **more,
        }

    components = {
        "activity": {
            "platform": "event",
            "name": "Activity",
            "state_topic": topic(name, "live"),
            "event_types": _EVENT_TYPES,
        },
        "pause": flag(
            "Pause face unlock",
            "value_json.paused",
            platform="switch",
            command_topic=topic(name, "pause"),
        ),
        "fault": flag("Fault", "value_json.faults", device_class="problem"),
        "lock": flag("Lock", "value_json.unlocked", device_class="lock"),
        "door": flag("Door", "value_json.open", device_class="door"),
        "alarm": flag("Alarm", "value_json.alarm", device_class="safety"),
        "unlock": {
            "platform": "button",
            "name": "Unlock",
            "command_topic": topic(name, "command"),
            "command_template": _UNLOCK,
        },
        "bundle": figure("Bundle serial", "bundle_serial"),
        "people": figure("People", "people"),
        "fps": figure("Frame rate", "fps", unit_of_measurement="fps"),
        "memory": figure("Memory", "memory_mib", unit_of_measurement="MiB"),
        "temperature": figure(
            "Temperature", "temperature_c", unit_of_measurement="°C", device_class="temperature"
        ),
    }
    sensor = door and door.sensor_pin
    remote = door and settings.mqtt and settings.mqtt.remote_unlock
    fitted = {"lock": door, "door": sensor, "alarm": sensor, "unlock": remote}
    return {
        "device": {"identifiers": [device_id(name)], "name": name, "model": "Facelatch"},
        "origin": {"name": "Facelatch"},
        "availability_topic": topic(name, "status"),
        "components": {
            key: {**component, "unique_id": f"{device_id(name)}_{key}"}
            for key, component in components.items()
            if fitted.get(key, True)
        },
    }
