import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

from edge_runtime.methods.standard_face import LANDMARKS
from facelatch.research import FaceClassifier
from tests.portraits import portraits
from training.methods import builtin, fusion

PAGE = Path(__file__).parents[3] / "docs/method/papers.md"
NAMES = np.array(["zoe", "ada", "kim"])


def crops(photos):
    """Interleaved by person, so that `fit` has to sort them."""
    pairs = [
        (own[i][0][..., 0], name)
        for i in photos
        for own, name in zip(portraits(), NAMES, strict=False)
    ]
    return tuple(map(np.array, zip(*pairs, strict=True)))


@pytest.fixture(scope="module")
def fitted():
    return FaceClassifier(stop_after=2).fit(*crops(range(4)))


def test_it_names_stills_and_sequences(fitted):
    faces, names = crops(range(4, 9))
    assert fitted.score(faces, names) > 0.85
    assert np.exp(fitted.predict_log_proba(faces)).sum(axis=1) == pytest.approx(1)
    assert [fitted.predict_sequence(faces[names == name]) for name in NAMES] == list(NAMES)


def test_fusion_stops_early_and_passes_over_badly_localized_frames(fitted):
    faces, names = crops(range(4))
    own = faces[names == "ada"]
    assert len(fitted.fuse(own, early_stop=True)) == 2
    landmarks = np.array([LANDMARKS] * 5)
    landmarks[4, 0] += 40
    running = fitted.fuse([*own, faces[0]], landmarks)
    assert list(running[4]) == list(running[3])


def test_colour_and_unit_floats_give_the_same_answer_as_grey_bytes(fitted):
    faces = crops([5])[0]
    expected = fitted.predict_log_proba(faces)
    for same in (faces / 255, faces.astype(float), faces[..., None].repeat(3, axis=3)):
        assert fitted.predict_log_proba(same) == pytest.approx(expected)


def test_it_can_be_pickled_and_searched_over(fitted):
    faces, names = crops(range(2))
    assert list(pickle.loads(pickle.dumps(fitted)).predict(faces)) == list(names)
    search = GridSearchCV(FaceClassifier("2dlda"), {"dimensions": np.array([1, 9])}, cv=2)
    assert search.fit(faces, names).best_score_ > 0.6


@pytest.mark.parametrize(
    "faces", [[], np.zeros((3, 400)), np.full((3, 20, 20), -1.0), np.full((3, 20, 20), np.nan)]
)
def test_what_is_not_a_list_of_faces_is_refused(fitted, faces):
    with pytest.raises(ValueError, match=r"at least one face|Pixels must"):
        fitted.predict(faces)


def test_misuse_raises_scikit_learns_errors():
    with pytest.raises(NotFittedError):
        FaceClassifier().predict(crops([0])[0])
    with pytest.raises(ValueError, match="areas=0"):
        FaceClassifier(areas=0).fit(*crops([0]))


def test_every_setting_is_a_parameter_and_is_documented():
    settings = builtin.SETTING_NAMES | fusion.SETTING_NAMES
    assert settings ^ FaceClassifier().get_params().keys() == {
        "method",
        "localizer",
        "reject_outliers",
    }
    page = PAGE.read_text(encoding="utf-8")
    assert settings <= set(re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE))


def test_the_example_in_the_docs_runs(capsys):
    exec(re.search(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)[1], {})
    assert capsys.readouterr().out.splitlines()[::2] == ["(7, 10)", "4"]
