"""The second paper's filter over identities (Eq. 3 and 5)."""

from dataclasses import dataclass

import numpy as np

from edge_runtime.arrays import Array
from edge_runtime.fusion.rules import FramePosterior, log_normalize, uniform


@dataclass(frozen=True, eq=False)
class PoseClassifiers:
    """One classifier for each person, as in Figure 5, in a plane that they share."""

    projection: Array  # (n_pixels, n_dims), scaled so that each pose has unit covariance
    means: Array  # (n_people, n_poses, n_dims)

    def probabilities(self, pixels: Array) -> Array:
        """(n_people, n_poses) for one thumbnail; each row sums to one."""
        squared = np.square(pixels @ self.projection - self.means).sum(axis=-1, dtype=np.float64)
        probabilities: Array = np.exp(log_normalize(-squared / 2))
        return probabilities


class StateSpaceFilter:
    """p_t(i) is proportional to p(z_t | i) * sum over j of p(i | j, H) p_{t-1}(j).

    By Eq. 5, p(i | j, H) is `people[j, i]` times the probability of the change of pose: the sum
    over poses a, b of q_{t-1}(a | j) `poses[a, b]` q_t(b | i). In both tables rows are the past.
    """

    def __init__(self, people: Array, poses: Array) -> None:
        self._people, self._poses = people, poses
        self._last_poses: Array | None = None
        self.log_posterior = uniform(len(people))

    def add(self, evidence: FramePosterior) -> None:
        assert evidence.poses is not None
        # A frame of less weight says less: its likelihood is flattened.
        logs = evidence.weight * evidence.log_posterior
        if self._last_poses is not None:
            # Summing over j before b avoids a people-by-people table of pose factors.
            leaving = np.exp(self.log_posterior)[:, None] * (self._last_poses @ self._poses)
            predicted = (self._people.T @ leaving * evidence.poses).sum(axis=1)
            logs = logs + np.log(np.maximum(predicted, np.finfo(float).tiny))
        self.log_posterior = log_normalize(logs)
        self._last_poses = evidence.poses
