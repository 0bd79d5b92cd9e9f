"""A site's life with real faces: rules, an expiry, removals, and the next training."""

import json
import shutil

import cv2
import pytest

from edge_runtime.bundle.archive import open_bundle
from edge_runtime.cli import main as edge
from facelatch.cli import main
from training.enrolment import face_cache


@pytest.fixture
def office(nuaa_site, models, data, tmp_path, capsys):
    class Office:
        people = shutil.copytree(nuaa_site.people, tmp_path / "people")
        bundle = tmp_path / "site.bundle"

        def run(self, *words):
            assert main([*map(str, words), "--key", str(tmp_path / "key")]) == 0

        def train(self, *options):
            self.run("train", self.people, "-o", self.bundle, "--models", models, *options)

        def visit(self, name):
            source = next((data("nuaa") / "live" / name).glob("*_02"))
            capsys.readouterr()
            assert edge(["replay", str(self.bundle), str(source), "--fps", "5"]) == 0
            lines = map(json.loads, capsys.readouterr().out.splitlines())
            return {
                (v["decision"], v["person"], v["reason"]) for v in lines if v["type"] == "visit"
            }

    return Office()


def test_roster_and_rules_travel_in_the_bundle(office):
    roster = "Name;Groups;Valid until\n0001;staff;\n0004;staff;31.12.2020\n0007;;\n"
    (office.people / "People.csv").write_text(roster, encoding="utf-8-sig")
    (office.people / "rules.toml").write_text(
        'timezone="UTC"\n[[allow]]\ngroups="staff"\ndoors="*"'
    )
    office.train()
    assert ("granted", "0001", "recognized") in office.visit("0001")
    assert office.visit("0004") == {("denied", "0004", "expired")}
    assert office.visit("0007") == {("denied", "0007", "not_permitted")}


def test_a_leaver_is_out_and_the_others_keep_their_names(office):
    office.train()
    networks = {n: m for n, m in open_bundle(office.bundle).members.items() if n.endswith(".onnx")}
    office.run("remove", "0001")
    assert networks.items() <= open_bundle(office.bundle).members.items()
    assert {visit[:2] for visit in office.visit("0001")} == {("denied", None)}
    assert office.visit("0004") == {("granted", "0004", "recognized")}
    office.train()
    assert [person.name for person in open_bundle(office.bundle).recipe.people] == ["0004", "0007"]


@pytest.mark.parametrize("method", ["sface", "pca", "2dlda"])
def test_a_bundle_runs_as_its_people_go_one_by_one(office, method):
    office.train("--method", method, "--false-accept", "0.5" if method != "sface" else "0.001")
    for name in "0004", "0007", "0001":
        office.run("remove", name)
        assert not any(person == name for _, person, _ in office.visit(name))
    assert {visit[:2] for visit in office.visit("0001")} == {("denied", None)}


def test_a_leaver_does_not_enter_under_a_second_name(office, data):
    second = office.people / "Second name"
    second.mkdir()
    for frame in sorted(next((data("nuaa") / "live" / "0004").glob("*_02")).iterdir())[::12]:
        shutil.copy(frame, second)
    office.train()
    assert "granted" in {visit[0] for visit in office.visit("0004")}
    office.run("remove", "0004")
    shutil.copytree(office.people / "0004", office.people / "0007" / "misfiled")
    (office.people / "0004").rename(office.people / "Robert")
    office.train()
    assert {visit[:2] for visit in office.visit("0004")} == {("denied", None)}
    assert office.visit("0007") == {("granted", "0007", "recognized")}


def test_a_leaver_whose_photos_are_saved_anew_under_another_name_stays_out(office, data, capsys):
    def enrolled():
        office.train()
        return [person.name for person in open_bundle(office.bundle).recipe.people]

    office.train()
    office.run("remove", "0004")
    (office.people / "Robert").mkdir()
    for photo in (office.people / "0004").glob("*.jpg"):
        cv2.imwrite(office.people / "Robert" / f"{photo.stem}.png", cv2.imread(photo))
    (office.people / "Zoe").mkdir()
    shutil.copy(
        min(next((data("nuaa") / "live" / "0012").iterdir()).iterdir()), office.people / "Zoe"
    )
    assert enrolled() == ["0001", "0007", "Zoe"]
    assert "'Robert' is removed too, since '0004' could enter as them" in capsys.readouterr().err
    assert face_cache.erase(["Robert"]) == 0
    assert enrolled() == ["0001", "0007", "Zoe"]
    office.run("restore", "Robert")
    assert enrolled() == ["0001", "0007", "Robert", "Zoe"]


def test_training_names_who_will_be_hard_to_recognize(office, data, capsys):
    (office.people / "Kim").mkdir()
    shutil.copy(min((data("fiw") / "F0015_MID2").iterdir()), office.people / "Kim")
    office.train()
    (line,) = (line for line in capsys.readouterr().err.splitlines() if "hard to" in line)
    assert line.startswith("Kim will be hard to recognize. Their photos resemble many strangers")
