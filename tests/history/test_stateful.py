"""Two desktops, a real broker and three doors do things at random. No confirmed removal is undone.

FACELATCH_SEEDS=200 tries more lives of a site.
"""

import os
import random
import shutil
import sys
import time
from collections import Counter
from contextlib import nullcontext

import pytest

from export.history.amending import catch_up
from tests.brokers import wait_for
from tests.desktops import Desktop, Doors
from tests.sites import no_room
from training.people import list_people

NAMES = ("Ann", "Bob", "Cy", "Dan")
PLACES = ("front", "back", "side")
STEPS = 80


class Life:
    def __init__(self, folder, desks, doors, seed, clock):
        self.folder, self.desks, self.doors, self.clock = folder, desks, doors, clock
        self.random = random.Random(seed)
        self.backups = [desks[0].back_up(folder / "before IDs", hidden=False)]
        self.bundles = [doors.first]
        # By face: those whom each desktop was told are removed, and those confirmed as out.
        self.removed = {desk: set() for desk in desks}
        self.confirmed = set()
        self.done = Counter()

    def step(self):
        weights = {
            self.train: 5, self.publish: 6, self.remove: 3, self.catch_up: 3, self.hire: 1,
            self.rename: 2, self.restart: 3, self.flash_old: 2, self.restore_backup: 2,
            self.back_up: 1, self.set_clock: 1, self.lose_side_files: 1, self.restore: 1,
            self.lose_retained: 0.5,
        }  # fmt: skip
        (action,) = self.random.choices(list(weights), list(weights.values()))
        desk = self.random.choice(self.desks)
        print(f"== {desk.folder.name}: {action.__name__}", file=sys.stderr)
        action(desk)
        for place, door in self.doors.running.items():
            readmitted = {face for face in self.confirmed if door.admits(face)}
            assert not readmitted, f"at {place}, after {action.__name__}"

    def folders(self, desk):
        """Each folder's name, with the face in it."""
        photos = sorted(desk.people.glob("*/**/a.jpg"))
        return [(p.relative_to(desk.people).parts[0], p.read_text().split()[0]) for p in photos]

    def train(self, desk):
        if desk.try_training() == 0:
            self.bundles.append(shutil.copy(desk.bundle, self.folder / f"{len(self.bundles)}.old"))

    def hire(self, desk):
        name = f"New {self.random.randrange(4)}"
        for one in self.desks[: self.random.randint(1, 2)]:
            one.hire(name)

    def rename(self, desk):
        name, _ = self.random.choice(self.folders(desk))
        new = self.random.choice(
            [f"{name} (left)", f"_old{self.done.total()}/{name}", f"P{self.random.random()}"]
        )
        if not (target := desk.people / new).exists() and not name.startswith("_old"):
            target.parent.mkdir(exist_ok=True)
            (desk.people / name).rename(target)
            self.done["renames"] += 1

    def remove(self, desk):
        name, face = self.random.choice(self.folders(desk))
        if desk.run("remove", name, "--bundle", desk.bundle, "--people", desk.people) == 0:
            self.removed[desk].add(face)
            if self.random.random() < 0.7:
                self.publish(desk)

    def restore(self, desk):
        faces = dict(self.folders(desk))
        listed = list_people(desk.key, desk.people)
        leavers = [
            one.name for one in listed if one.state == "removed" and one.id and one.name in faces
        ]
        if (
            leavers
            and desk.run("restore", name := self.random.choice(leavers), "--people", desk.people)
            == 0
        ):
            for faces_out in self.confirmed, *self.removed.values():
                faces_out.discard(faces[name])

    def back_up(self, desk):
        hidden = self.random.random() < 0.5
        self.backups.append(desk.back_up(self.folder / f"backup {len(self.backups)}", hidden))

    def restore_backup(self, desk):
        desk.restore_from(self.random.choice(self.backups))
        self.train(desk)

    def lose_side_files(self, desk):
        for path in desk.folder.glob("key.*"):
            path.unlink()
        if self.random.random() < 0.5:
            desk.bundle.unlink(missing_ok=True)
            self.removed[desk].clear()

    def set_clock(self, desk):
        self.clock[0] = self.random.choice([0, 3600, -3600, 3e8, -3e8])

    def catch_up(self, desk):
        other = self.desks[desk is self.desks[0]]
        source = self.random.choice([self.doors.address, other.bundle])
        desk.run("catch-up", source, "--bundle", desk.bundle)

    def publish(self, desk):
        flash = "flash", desk.bundle, self.doors.address
        catch_up = "catch-up", self.doors.address, "--bundle", desk.bundle
        if desk.run(*flash) == 0 or desk.run(*catch_up) == desk.run(*flash) == 0:
            manifest = desk.manifest
            for door in self.doors.running.values():
                store = door.store
                wait_for(
                    lambda s=store: s.holds(manifest.version) or not manifest.includes(s.newest)
                )
        # Whether or not the flash went through. It is this answer that must be true.
        if desk.run("doors", self.doors.address, "--wait", "--timeout", 0.05) == 0:
            self.done["confirmed removals"] += len(self.removed[desk] - self.confirmed)
            self.confirmed |= self.removed[desk]

    def flash_old(self, desk):
        bundle = self.folder / self.random.choice(self.bundles)
        desk.run("flash", bundle, self.doors.address)
        if self.doors.running:
            self.random.choice(list(self.doors.running.values())).put(bundle).store.poll()

    def lose_retained(self, desk):
        head = f"facelatch-updates/{self.doors.boot('spare').store.status.signer[:16]}/head"
        self.doors.broker.listen("nothing").publish(head, b"", retain=True)

    def restart(self, desk):
        place = self.random.choice(PLACES)
        if place in self.doors.running:
            state = self.doors.running[place].state
            self.doors.switch_off(place)
            if self.random.random() < 0.3:
                self.random.choice(sorted(state.glob("roster.*"))).write_bytes(b"\xff")
            with no_room(0) if self.random.random() < 0.3 else nullcontext():
                cut_off = self.doors.boot(place, by_broker=True)
            assert not any(map(cut_off.admits, self.confirmed))
        for place in PLACES:
            if place not in self.doors.running and self.random.random() < 0.85:
                self.doors.switch_on(place.replace("side", "front"), place=place)


@pytest.mark.parametrize("seed", range(int(os.environ.get("FACELATCH_SEEDS", 3))))
def test_no_confirmed_removal_is_undone(tmp_path, made_up_faces, broker, monkeypatch, seed):
    clock, now = [0], time.time
    monkeypatch.setattr(time, "time", lambda: now() + clock[0])
    monkeypatch.setattr("firmware_config.fleet.session._QUIET_SECONDS", 0.01)
    first = Desktop(tmp_path / "first").hire(*NAMES).train()
    second = Desktop(tmp_path / "second", first.key).hire(*NAMES).train()
    with Doors(tmp_path, broker, first, first.bundle) as doors:
        for place in PLACES:
            doors.switch_on(place.replace("side", "front"), place=place)
        life = Life(tmp_path, [first, second], doors, seed, clock)
        for _ in range(STEPS):
            life.step()
        assert life.done["confirmed removals"] or seed >= 3
        # However it went, the site can still be brought to one bundle that every door confirms.
        for place in set(PLACES) - set(doors.running):
            doors.switch_on(place.replace("side", "front"), place=place)
        for source in doors.address, *life.bundles, second.bundle:
            first.run("catch-up", source, "--bundle", first.bundle)
        for door in doors.running.values():
            catch_up(first.key, door.store.active.bundle, bundle=first.bundle)
        # A restoration may still wait for a bundle.
        first.do("lockdown", "--lift", "--bundle", first.bundle)
        first.do("flash", first.bundle, doors.address).do("doors", doors.address, "--wait")
        assert not any(
            door.admits(face) for door in doors.running.values() for face in life.confirmed
        )
