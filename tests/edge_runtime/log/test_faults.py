from edge_runtime.log.events import Faults


def test_a_part_that_keeps_failing_and_recovering_does_not_flood_the_log():
    events = []
    faults = Faults(lambda kind, reason, **details: events.append((kind, reason)))
    for _ in range(1000):
        faults.clear("camera")
        faults.report("camera", "gone")
        faults.report("camera", "still gone")
    faults.report("mqtt", "gone")
    assert events == [("fault", "camera"), ("recovered", "camera")] * 10 + [("fault", "mqtt")]
    assert faults.current == {"camera": "still gone", "mqtt": "gone"}
