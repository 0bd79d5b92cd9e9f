import pytest

from edge_runtime.errors import FacelatchError
from training.methods.registry import METHODS, Choices, fusion_trainer


@pytest.mark.parametrize(
    ("name", "typed", "expected"),
    [
        ("reject_outliers", "Off", False),
        ("reject_outliers", " no", False),
        ("reject_outliers", "0", False),
        ("stop_at", ".75", 0.75),
        ("stop_after", "12 ", 12),
        ("fusion", "Voting", "voting"),
    ],
)
def test_values_are_read_as_people_type_them(name, typed, expected):
    assert getattr(fusion_trainer("pca", "haar", {name: typed}).settings, name) == expected


@pytest.mark.parametrize(
    ("method", "name", "typed", "message"),
    [
        ("pca", "areas", "0", "areas=0 is wrong"),
        ("pca", "ridge", "nan", "ridge=nan is wrong"),
        ("pca", "stop_at", "0,9", "stop_at=0,9 is wrong"),
        ("pca", "fusion", "vote", "fusion=vote is wrong"),
        ("2dlda", "dimensions", "10", "a square such as 9"),
        ("pca", "view_dimensions", "9", "has 5 dimensions"),
        ("pca", "pose_model", "absent.npz", "absent.npz: cannot be read"),
        ("pca", "pose_model", __file__, "is not a pose model"),
    ],
)
def test_a_wrong_value_is_named(method, name, typed, message):
    with pytest.raises(FacelatchError, match=message):
        METHODS[method].trainers(
            Choices(method, settings={"pose_weights": "on", name: typed}), "haar", None
        )
