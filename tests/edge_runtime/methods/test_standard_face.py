import numpy as np
import pytest

from edge_runtime.methods.standard_face import TEXTURE_SIZE, area_masks, standard_face, texture
from tests.portraits import portraits


@pytest.mark.parametrize("n_areas", [2, 3, 4, 6, 7, 16])
def test_the_areas_cover_the_face_and_overlap_little(n_areas):
    cover = area_masks(n_areas, TEXTURE_SIZE).sum(axis=0)
    assert (cover > 0).mean() > 0.9
    assert (cover > 1).mean() < 0.12


def test_a_texture_hardly_changes_with_the_light():
    image, located = portraits()[0][0]
    face = standard_face(image, located.landmarks)
    side_lit = (face * np.linspace(0.3, 1, 120)).astype(np.uint8)
    assert face.shape == (170, 120)
    assert np.corrcoef(texture(face).ravel(), texture(side_lit).ravel())[0, 1] > 0.95
