"""How long the console's pages take on a large site, without the network and the browser.

python -m benchmarks.console [--people N] [--visits N] [--log FILE]

People are made up and have no faces, which no page reads. --log takes the one that
`benchmarks.log --folder` has left, since filling a million visits takes minutes.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path
from statistics import median

from flask.testing import FlaskClient

from benchmarks.log import fill
from edge_runtime.bundle.contents import Contents
from edge_runtime.bundle.manifest import Calibration, Recipe
from export.history.store import Ledger
from export.keys import ensure_key
from export.signing import sign
from facelatch.console.accounts import Role
from facelatch.console.app import create_app
from facelatch.console.state import Console
from firmware_config.log.tables import opened
from training.roster.census import Census


def make_site(people: Path, key: Path, count: int) -> None:
    names = [f"Person {number}" for number in range(count)]
    for name in names:
        (people / name).mkdir(parents=True)
    rows = (f"{name},2099-01-01 17:00,1:{n + 1}\n" for n, name in enumerate(names))
    (people / "people.csv").write_text("".join(["name,valid_until,card\n", *rows]))
    ensure_key(key)
    ledger, bundle = Ledger(key, people), key.with_name("site.bundle")
    census = Census(ledger, people, bundle)
    recipe = Recipe("sface", "yunet", census.site.people, Calibration(1e-4, 0, 0.05, ""), {}, None)
    sign(ledger, bundle, Contents.in_memory(recipe, {}), "train", "benchmark")


def cost(client: FlaskClient, url: str) -> float:
    began = time.process_time()
    assert client.get(url).status_code == 200, url
    return 1000 * (time.process_time() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=1000)
    parser.add_argument("--visits", type=int, default=1_000_000)
    parser.add_argument("--log", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        people, key = Path(folder) / "people", Path(folder) / "key"
        make_site(people, key, arguments.people)
        console = Console(people, key, None)
        if arguments.log:
            shutil.copy(arguments.log, console.log.path)
        else:
            fill(console.log, arguments.visits, arguments.people)
        ids = {one.name: one.id for one in console.directory.listing.current().people}
        with opened(console.log.path, write=True) as sql:
            update = "UPDATE people SET person_id = ? WHERE name = ?"
            sql.executemany(update, [(person, name) for name, person in ids.items()])
            counts = (sql.execute(f"SELECT count(*) FROM {t}") for t in ("events", "people"))
            visits, visitors = (count.fetchone()[0] for count in counts)
        print(f"{len(ids)} people, {visits} visits by {visitors} of them; ms of CPU")
        began = time.process_time()
        for cached in console.drift, console.chains:
            cached.refresh()
        console.directory.refresh()
        print(f"{1000 * (time.process_time() - began):7.0f}  reading the site, in the background")
        console.accounts.add("owner", Role.ADMINISTRATOR, "three plain words")
        client, person = create_app(console).test_client(), ids["Person 7"]
        with client.session_transaction() as session:
            session["login"] = console.accounts.log_in(console.accounts.all()[0])
        for url in (
            *("/", "/?page=20", "/?find=son+77", "/people/new", f"/people/{person}", "/visits"),
            *("/visits?show=denied&door=door+3", f"/visits?who={person}", "/cards/9:9", "/doors"),
            *("/changes", "/changes?find=77", "/privacy", "/status"),
        ):
            first, *later = (cost(client, url) for _ in range(6))
            print(f"{median(later):7.0f}  {url} (at first {first:.0f})")
        (people / "people.csv").touch()
        print(f"{cost(client, '/'):7.0f}  the first page after the roster has changed")


if __name__ == "__main__":
    main()
