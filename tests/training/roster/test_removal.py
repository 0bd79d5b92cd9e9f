import shutil

import numpy as np
import pytest

from edge_runtime.bundle.archive import open_bundle
from edge_runtime.bundle.contents import Contents, pack_arrays
from edge_runtime.bundle.manifest import GALLERY, PAIRS, PEOPLE, TABLES, Calibration, Recipe
from edge_runtime.bundle.roster import Person
from facelatch.cli import main
from tests.sites import Site, template
from training.roster.removal import without
from training.roster.site import read_site
from training.roster.trainings import remember_training

NAMES = ["Ann", "José", "two\nlines"]


def test_every_archive_loses_the_person_and_keeps_the_rest():
    owner = np.array([0, 0, 1, 2, 2], np.int32)
    archives = {
        GALLERY: {"owner": owner, "rows": np.arange(5)},
        PEOPLE: {"threshold": np.array([10, 11, 12])},
        PAIRS: {"margin": np.arange(9).reshape(3, 3)},
        TABLES: {"mean": np.arange(3)},
    }
    recipe = Recipe("pca", "haar", tuple(map(Person, "abc")), Calibration(0.1, 0.1, 0.1, ""))
    whole = Contents.in_memory(recipe, {name: pack_arrays(a) for name, a in archives.items()})
    cut = without(whole, {"b"})
    assert {k: v.tolist() for name in archives for k, v in cut.arrays(name).items()} == {
        "owner": [0, 0, 1, 1],
        "rows": [0, 1, 3, 4],
        "threshold": [10, 12],
        "margin": [[0, 2], [6, 8]],
        "mean": [0, 1, 2],
    }
    assert cut.arrays(GALLERY)["owner"].dtype == np.int32


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path / "site")
    site.people, site.bundle = tmp_path / "people", site.sign(*NAMES)
    for name in NAMES:
        (site.people / name).mkdir(parents=True)
    remember_training(site.key, site.people, site.bundle)
    site.remove = lambda *words: main(["remove", *map(str, words), "--key", str(site.key)])
    return site


def enrolled(bundle):
    return [person.name for person in open_bundle(bundle).recipe.people]


def test_removes_down_to_nobody_while_the_roster_is_broken_and_for_good(site):
    (site.people / "people.csv").write_text("name,valid_until\nNobody,01/02/2027\n")
    for count, typed in enumerate(["ann/", "JOSE\u0301", "two\nlines"], 1):
        assert site.remove(typed) == 0
        assert enrolled(site.bundle) == NAMES[count:]
        assert template(NAMES[count - 1]).tobytes() not in site.bundle.read_bytes()
    assert open_bundle(site.bundle).manifest.serial > site.serials[site.bundle]
    (site.people / "people.csv").unlink()
    assert read_site(site.people, [*NAMES, "Cy"]).people == (Person("Cy"),)


def test_an_old_copy_does_not_bring_anyone_back(site, tmp_path):
    old = shutil.copy(site.bundle, tmp_path / "old.bundle")
    site.remove("Ann")
    assert site.remove("José", "--bundle", old, "--people", site.people) == 0
    assert enrolled(old) == ["two\nlines"]


def test_a_wrong_name_changes_nothing(site, capsys):
    before = site.bundle.read_bytes()
    assert site.remove("Anne") == 1
    assert "Did you mean 'Ann'?" in capsys.readouterr().err
    assert site.bundle.read_bytes() == before
    assert not (site.people / "removed.txt").exists()


def test_a_foreign_bundle_is_not_signed_anew(site, tmp_path, capsys):
    foreign = Site(tmp_path / "other").sign("Ann", "Eve")
    assert site.remove("Ann", "--bundle", foreign, "--people", site.people) == 1
    assert "not the trusted one" in capsys.readouterr().err


def test_asks_which_of_two_bundles(site, capsys):
    remember_training(site.key, site.people, site.sign("Ann"))
    assert site.remove("Ann") == 1
    assert "--bundle" in capsys.readouterr().err


def test_the_person_goes_even_if_the_list_cannot_be_written(site, capsys):
    (site.people / "removed.txt").mkdir()
    assert site.remove("Ann") == 1
    assert "removed.txt: cannot be written" in capsys.readouterr().err
    assert enrolled(site.bundle) == NAMES[1:]
