"""Telling a bare wall from a picture's plain background, where no single cell shows a difference.

Over many cells a wall has a grain, which any light shows, and a shading, which is the light's.
"""

import math

import cv2
import numpy as np

from edge_runtime.arrays import Array, quantile
from edge_runtime.vision.doorway_view import View, pixels_of

# Fewer cells than this say nothing.
_LEAST_CELLS = 16
# How far the grain must agree: in standard deviations of chance, and against itself when shifted
# by a few pixels, since the bands in any smooth shading agree wherever they lie.
_SAME_GRAIN, _OVER_SHIFTED = 4.0, 1.5
_SHIFT = 3
# Outside these levels a colour shows no shading.
_DARK, _CLIPPED = 20, 250
# How far the logarithm of a cell's brightness may stray, at the median: in the known light, and
# in light of another tint.
_SAME_SHADING, _SAME_SHADING_TINTED = 0.011, 0.005
_SAME_TINT = 0.035
# More is allowed for rounding, in grey levels, and for a share of the shading itself, since a new
# exposure bends it.
_ROUNDING, _BENT = 0.15, 0.15


def same_grain(known: View, now: View, cells: Array) -> bool:
    # The frame's edge, and the outline of whatever hides the other cells, spill into these.
    inner = cv2.erode(cells.view(np.uint8), np.ones((3, 3), np.uint8), borderValue=[0]) > 0
    if np.count_nonzero(inner) < _LEAST_CELLS:
        return False
    pixels = pixels_of(inner)
    then, seen = (np.sign(v.edges - cv2.blur(v.edges, (3, 3))) * pixels for v in (known, now))
    fits = cv2.matchTemplate(np.pad(seen, _SHIFT), then, cv2.TM_CCORR)
    agreement = float(fits[_SHIFT, _SHIFT])
    fits[_SHIFT - 1 : _SHIFT + 2, _SHIFT - 1 : _SHIFT + 2] = 0
    chance = _SAME_GRAIN * math.sqrt(np.count_nonzero(pixels))
    return agreement > max(chance, _OVER_SHIFTED * float(fits.max()))


def same_shading(known: View, now: View, cells: Array) -> bool:
    """Also true where the wall is too dark or too bright to show any."""
    pairs = np.stack([known.colours[cells].T, now.colours[cells].T], axis=1)
    colours = [pair[:, ((pair > _DARK) & (pair < _CLIPPED)).all(axis=0)] for pair in pairs]
    colours = [pair for pair in colours if pair.shape[1] >= _LEAST_CELLS]
    if not colours:
        return True
    tint = np.ptp([math.log(seen.sum() / then.sum()) for then, seen in colours])
    # The colour that shows best. Clipping spares the weakest longest.
    then, seen = max(colours, key=lambda pair: (pair.size, pair.sum()))
    allowed = _SAME_SHADING if tint < _SAME_TINT else _SAME_SHADING_TINTED
    allowed += _ROUNDING / min(then.mean(), seen.mean()) + _BENT * _spread(np.log(then))
    return bool(_spread(np.log(seen / then)) < allowed)


def _spread(values: Array) -> float:
    return quantile(np.abs(values - quantile(values, 0.5)), 0.5)
