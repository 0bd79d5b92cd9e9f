"""Whose folder is whose, on the AT&T faces."""

import shutil

import pytest

from benchmarks.galleries import lay_out
from edge_runtime.errors import FacelatchError
from training.cache import cache_folder
from training.demo import att_faces
from training.enrolment import face_cache
from training.enrolment.enrol import Enroller
from training.enrolment.faces import Finder
from training.stages import Choices, Stages

ANN, BO, CY, DI, ED, FAY = list(att_faces().values())[:6]


@pytest.fixture(scope="module")
def enroller(models):
    stages = Stages(Choices(models=models))
    return Enroller(stages.new_finder, stages.recipe, stages.signatures)


@pytest.fixture
def enrol(enroller, tmp_path, monkeypatch):
    monkeypatch.setenv("FACELATCH_CACHE", str(tmp_path / "cache"))

    def run(photos, people="people", **options):
        root = lay_out(tmp_path / people, photos)
        return enroller.enrol(root, {f.name: f for f in sorted(root.iterdir())}, **options)

    return run


def cached():
    return b"".join(path.read_bytes() for path in (cache_folder() / "faces").iterdir())


@pytest.mark.parametrize(
    "photos",
    [
        [*BO[:4], *CY[:3]],
        [*BO[:2], CY[0], DI[0]],
        [BO[0], CY[0], DI[0]],
        [*BO, *BO, CY[0], CY[1], DI[0], ED[0], FAY[0]],
    ],
)
def test_a_folder_of_several_people_is_refused_and_holds_up_nobody_else(enrol, tmp_path, photos):
    enrolment = enrol({"ann": ANN[:2], "callers": photos})
    assert (list(enrolment.photos), list(enrolment.refused)) == (["ann"], ["callers"])
    with pytest.raises(FacelatchError, match="callers: holds several people"):
        enrolment.require_everybody(tmp_path)


@pytest.mark.parametrize(("own", "others"), [(2, 1), (5, 2)])
def test_a_misfiled_photo_or_two_are_only_left_out(enrol, own, others):
    enrolment = enrol({"ann": [*ANN[:own], *[BO[0], CY[0]][:others]]})
    assert (len(enrolment.photos["ann"]), enrolment.refused) == (own, {})


def test_frigates_attempts_are_refused_though_they_show_one_caller(enrol):
    assert "Frigate" in enrol({"ann": ANN[:1], "train": BO[:3]}).refused["train"]


def test_somebody_without_a_usable_photo_holds_up_nobody_else(enrol):
    enrolment = enrol({"ann": ANN[:1], "bo": []})
    assert (list(enrolment.photos), list(enrolment.refused)) == (["ann"], ["bo"])


def test_advice_on_one_photo_is_plain_and_stores_nothing(enroller, enrol, tmp_path):
    folder = lay_out(tmp_path / "people", {"ann": ANN[:2]}) / "ann"
    (tmp_path / "broken.jpg").write_bytes(b"litter")
    assert enroller.advise(ANN[2], folder).usable
    assert enroller.advise(BO[0], folder.with_name("new")).usable
    assert "Cannot be read" in enroller.advise(tmp_path / "broken.jpg", folder).text
    shutil.copy(BO[0], folder / "upload.pgm")
    advice = enroller.advise(folder / "upload.pgm", folder)
    assert (advice.usable, "someone else" in advice.text) == (False, True)
    assert not (cache_folder() / "faces").exists()


def test_a_renamed_person_is_not_read_again(enrol, tmp_path, monkeypatch):
    enrol({"bo": BO[:2]})
    (tmp_path / "people" / "bo").rename(tmp_path / "people" / "robert")
    monkeypatch.delattr(Finder, "in_file")
    assert len(enrol({}).photos["robert"]) == 2


def test_a_barred_photo_is_neither_used_nor_cached(enrol):
    barred = face_cache.digest(ANN[0])
    enrolment = enrol({"ann": ANN[:3]}, barred=lambda _, d: "a leaver's" if d == barred else None)
    assert len(enrolment.photos["ann"]) == 2
    assert barred.encode() not in cached()


@pytest.mark.parametrize(
    "known", [{"names": ["ROBERT"]}, {"digests": [face_cache.digest(BO[0])[:16]]}]
)
def test_erasure_reaches_other_folders_names_and_versions(enrol, known):
    enrol({"ann": ANN[:1], "bobby": BO[:3]}, "moved")
    enrol({"ann": ANN[:1], "robert": BO[:1]})
    folder = cache_folder() / "faces"
    shutil.copy(next(folder.iterdir()), folder / ".half.partial")
    (folder / "0123456789abcdef").write_bytes(b"robert, as an earlier version kept him")
    face_cache.erase(**known)
    assert len(list(folder.iterdir())) == 2
    assert (b"bobby" in cached(), b"robert" in cached()) == (False, False)
    assert face_cache.erase(["ann"]) == 2
