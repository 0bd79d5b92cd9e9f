"""CPU time to read and edit a roster, and to apply it at a door: python -m benchmarks.roster."""

import argparse
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import openpyxl

from edge_runtime.decision.access import Access
from edge_runtime.decision.credentials import hash_pin
from training.roster.editing import set_person
from training.roster.site import read_site
from training.roster.tables import csv_line

RULES = """timezone = "Europe/Berlin"
allow = [{groups = "staff", doors = "*", hours = "Mon-Fri 07:00-19:00"}]
ask = [{doors = "*", for = "face and PIN", outside_hours = "Mon-Fri 09:00-17:00"}]
unlock = [{doors = "*", hours = "Mon-Fri 09:00-17:00", after_first_entry = true}]
"""


def show(what: str, action: Callable[[], object], repeats: int = 1) -> None:
    start = time.process_time()
    for _ in range(repeats):
        action()
    print(f"{what:32}{(time.process_time() - start) / repeats * 1000:10.3f} ms")


def measure(folder: Path, name: str, count: int) -> None:
    pin = hash_pin("1234")
    rows = [["name", "groups", "valid_until", "card", "pin"]]
    rows += [[f"Person {n}", "staff", "2097-03-31 17:00", str(n + 1), pin] for n in range(count)]
    (folder / "rules.toml").write_text(RULES)
    if name.endswith(".csv"):
        (folder / name).write_text("".join(map(csv_line, rows)), newline="")
    else:
        book = openpyxl.Workbook()
        for row in rows:
            book.worksheets[0].append(row)
        book.save(folder / name)
    show(f"read {name}", lambda: read_site(folder, [], ()))
    show(f"edit a row of {name}", lambda: set_person(folder, "Person 0", hours="Mon-Fri"))


def measure_door(folder: Path) -> None:
    site, now = read_site(folder, [], ()), datetime(2027, 1, 4, 12, tzinfo=UTC)
    show("build Access", lambda: Access(site.cardholders, site.rules, "front"))
    tracemalloc.start()
    access = Access(site.cardholders, site.rules, "front")
    access.holder("0:1")
    print(f"{'Access with its cards':32}{tracemalloc.get_traced_memory()[0] / 2**20:10.3f} MiB")
    tracemalloc.stop()
    show("holder", lambda: access.holder("0:1"), 10_000)
    show("refusal", lambda: access.refusal("Person 0", now), 10_000)
    show("factors", lambda: access.factors(now), 10_000)
    show("unlocked", lambda: access.unlocked(now, now), 10_000)
    show("pin_matches", lambda: access.pin_matches("Person 0", "1234"), 5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=10_000)
    count = parser.parse_args().people
    for name in "people.xlsx", "people.csv":
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(folder), name, count)
            if name == "people.csv":
                measure_door(Path(folder))


if __name__ == "__main__":
    main()
