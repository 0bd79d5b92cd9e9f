import numpy as np
import pytest
from scipy.stats import multivariate_normal

from edge_runtime.bundle.networks import Network
from edge_runtime.errors import FacelatchError
from edge_runtime.methods.subspace import by_area
from export import subspace
from tests.portraits import portraits, samples_of
from training.methods.registry import builtin_trainer
from training.papers.mixtures import covariances_from, main_axes


@pytest.mark.parametrize(("shrinkage", "rank"), [(1, 0), (0.5, 2), (0.01, 5)])
def test_the_scorer_gives_scipys_largest_gaussian_density(shrinkage, rank):
    """Eq. 3 of the first paper, and Eq. 4 of the second."""
    random = np.random.default_rng(0)
    means, spread = random.normal(size=(4, 2, 3, 5)), random.normal(size=(4, 2, 3, 5, 9))
    full = spread @ spread.swapaxes(-1, -2) + shrinkage * np.eye(5)
    axes = main_axes(full, shrinkage, rank) if rank else None
    covariances = (
        covariances_from(axes, shrinkage) if rank else np.broadcast_to(np.eye(5), full.shape)
    )
    if rank == 5:
        assert covariances == pytest.approx(full)
    rows = subspace.gaussian_arrays(means, axes, shrinkage) | {"templates": means[:, :, 0]}
    point = random.normal(size=(2, 5)).astype(np.float32)
    scores, _ = Network(subspace.export_scorer(shrinkage))(
        features=point, directions=point, **{name: by_area(array) for name, array in rows.items()}
    )
    for photo, area in np.ndindex(4, 2):
        gaussians = zip(means[photo, area], covariances[photo, area], strict=True)
        expected = max(multivariate_normal(m, c).logpdf(point[area]) for m, c in gaussians)
        assert scores[area, photo] - 2.5 * np.log(2 * np.pi) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(
    ("part", "fault", "what"),
    [
        ("_unit", lambda graph, tensor: tensor, "projection"),
        ("_half_square", lambda graph, tensor: graph.node("Identity", np.float32(0)), "scorer"),
    ],
)
def test_a_graph_that_differs_from_the_fit_stops_the_export(monkeypatch, part, fault, what):
    trainer = builtin_trainer("pca", "haar", {"areas": 1, "dimensions": 8, "shrinkage": 1})
    monkeypatch.setattr(subspace, part, fault)
    with pytest.raises(FacelatchError, match=f"exported {what} differs"):
        trainer.fit(samples_of(trainer, portraits()[:2], slice(1)))
