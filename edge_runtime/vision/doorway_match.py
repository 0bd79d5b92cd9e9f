"""How much of a known doorway shows in one frame, and whether it shows beside a face."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from edge_runtime.arrays import Array, quantile
from edge_runtime.vision.doorway_border import find_border
from edge_runtime.vision.doorway_view import CHIN, View, people, places
from edge_runtime.vision.doorway_wall import same_grain, same_shading
from edge_runtime.vision.face import Face

# With fewer detailed cells than this in sight, of about 768, a doorway is a bare wall.
LEAST_DETAIL = 40
_LEAST_INTRICATE = 6
# The share of its detail that must show. Bystanders and traffic may hide the rest.
_LEAST_CONFIRMED = 0.2
# A bare wall proves less, so more of it must show.
_LEAST_BARE, _LEAST_UNMARKED = 0.6, 0.85
# Fewer detailed cells than this can come and go by chance.
_FEW_CELLS = 12
# A person leaves this share of the detail untouched. With less, the camera may have shaken.
_UNTOUCHED = 0.7
# How far a plain cell's tones (see View.tones) may stray from what the light explains.
_TONE_SLACK = np.array([0.9, 0.35, 0.2], np.float32)
# Light tints a whole wall alike, to within this, and a picture only its own part.
_EVEN_HUE = 0.1
# No lamp changes the tones of neighbouring cells by this much more than each other.
_STEP = 0.045
# How far a change of light is taken to lower and to raise a bare wall's tones.
_LAMP = np.array([[-0.6, -0.45, -0.1], [3.0, 0.45, 0.1]], np.float32)
# A change of exposure that brings out what was black or white, or hides it.
_EXPOSURE = 0.2
_WHITE = 200
# The strip beside the head: its width in faces, its least cells, and how much of it must show.
_STRIP_FACES = 0.7
_STRIP_CELLS = 16
_LEAST_BESIDE = 0.33
# With a new straight edge or much lost detail, as from a door, a van or a picture, it takes more:
# of one strip and its detail, of one strip alone, or of the two added up.
_CLEAR, _WHOLE, _BOTH = 0.65, 0.9, 1.5
# The last two count only while this share of all detail is left.
_LEAST_KEPT = 0.45
# A doorway that was learned below this grey level is worth learning again in twice the light.
_DIM = 64


@dataclass(frozen=True)
class Reference:
    """What is known of a doorway. The masks are of the view's cells."""

    view: View
    # False where the view never held still, as on leaves, or where somebody stood.
    known: Array
    # Where it has long been too dark to see, which is then no sign of a cover.
    unlit: Array

    @property
    def detail(self) -> Array:
        # Many cameras draw a line around the frame, which shows whatever is in front of them.
        detail: Array = self.view.detailed & self.known & ~self.unlit
        detail[0] = detail[-1] = detail[:, 0] = detail[:, -1] = False
        return detail


class Match:
    """One frame against the reference. Its masks leave out the people in view."""

    def __init__(self, reference: Reference, frame: Array, faces: Sequence[Face]) -> None:
        known = reference.view
        self._frame, self._known, self._then = frame, reference.known, known
        self.view = View.of(frame, known.grid)
        self.free: Array = ~people(frame, known.grid, faces)
        self._detail: Array = reference.detail & self.free
        comparison = known.compared(self.view)
        self.bare = is_bare(known, self._detail)
        share = _share(comparison.confirmed, self._detail)
        if _count(self._detail) >= _FEW_CELLS and share < _UNTOUCHED:
            steadied = self.view.steadied(known)
            other = known.compared(steadied)
            if _share(other.confirmed, self._detail) > max(share, _LEAST_CONFIRMED):
                self.view, comparison = steadied, other
        self._confirmed: Array = comparison.confirmed & self._detail
        # Where the light is too poor for what is known to show.
        self.faint: Array = known.detailed & ~comparison.expected
        self.faint |= (self.view.dark & ~known.dark) | (self.view.blown & ~known.blown)
        self._usable: Array = reference.known & self.free
        self.unchanged: Array = comparison.unchanged
        self._allow_for_light(reference)

    @property
    def shows(self) -> bool:
        """Whether this is still the doorway, taken as a whole."""
        if self.bare:
            return _share(self.unchanged, self._usable, LEAST_DETAIL) >= _LEAST_BARE
        return self._confirms(self._detail & ~self.faint)

    @property
    def too_dark(self) -> bool:
        """Whether the light would hide most of the doorway, if it were there."""
        return _share(self.faint, self._usable if self.bare else self._detail) > 0.5

    @property
    def _plain(self) -> Array:
        """The cells without detail that still pass for the doorway."""
        plain: Array = self._usable & self.unchanged & ~self._then.detailed
        return plain

    @cached_property
    def relit(self) -> bool:
        """Whether the plain cells are shaded otherwise than is known."""
        return not same_shading(self._then, self.view, self._plain)

    def drifted(self, share: float) -> View:
        """The known view, that share of the way to the present shading and tint. It keeps its
        brightness, so that dusk does not wear its detail away."""
        then, now = self._then, self.view
        cells = self._usable & self.unchanged & ~(then.dark | then.blown | now.dark | now.blown)
        if not cells.any():
            return then
        gain = quantile(then.levels[cells] / now.levels[cells], 0.5)
        colours = then.colours + share * (np.minimum(gain * now.colours, 255) - then.colours)
        return View(then.edges, np.where(cells[..., None], colours, then.colours))

    def beside(self, face: Face) -> Array | None:
        """The cells in which the doorway shows, if they reach the side of this head.

        A picture brings its own background, which stands between the face and whatever shows of
        the doorway at its rim. One side is enough, since a companion may hide the other.
        """
        if not self.shows or (self.bare and not self._same_wall()):
            return None
        across, down = places(self._frame, self.view.grid, face)
        border = find_border(self._frame, face, self.unchanged & ~self._stepped() | ~self._known)
        inside = (across > -border.left) & (across < border.right) & (down > -border.top)
        if border.sides > 1 and (self.bare or not self._confirms(self._detail & inside)):
            return None
        visible, detail = self._visible(inside), self._detail & ~self.faint
        strips = list(self._strips(across, down))
        shown = [_share(visible, strip) for strip in strips]
        if max(shown, default=0) < _LEAST_BESIDE:
            return None
        kept = 1 if self.bare else _share(self._confirmed, detail)
        if not border.sides and kept >= _UNTOUCHED:
            return visible
        # Something is there besides a person. No companion explains an edge above the head.
        if math.isfinite(border.top):
            clear = sum(share >= _CLEAR for share in shown) == 2
            return visible if clear and not self.bare else None
        # Plain cells agree with any plain picture, so it takes the doorway's own detail, or a
        # great many of them, to show that this thing stands aside.
        proved = any(
            min(share, _share(self._confirmed, strip & detail, _FEW_CELLS)) >= _CLEAR
            for share, strip in zip(shown, strips, strict=True)
        )
        both = sum(_share(self.unchanged & inside, strip) for strip in strips)
        plain = kept >= _LEAST_KEPT and (max(shown) >= _WHOLE or both >= _BOTH)
        return visible if proved or plain else None

    def _stepped(self) -> Array:
        """Plain cells that light or tint now steps across, as at a pale picture's edge."""
        steps = cv2.morphologyEx(self._change, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        stepped: Array = (np.maximum.reduce(cv2.split(steps)) > _STEP) & ~self._then.detailed
        return stepped

    def _strips(self, across: Array, down: Array) -> Iterator[Array]:
        """The nearest usable cells on each side of the head that has enough."""
        rows = np.abs(down) < CHIN
        columns = np.count_nonzero((across > across.min()) & (across < across.min() + _STRIP_FACES))
        size = max(_count(rows) * (columns + 1), _STRIP_CELLS)
        for side in (-1, 1):
            cells = self._usable & rows & (side * across > 0)
            distances = np.broadcast_to(side * across, cells.shape)[cells]
            if len(distances) >= _STRIP_CELLS:
                yield cells & (side * across <= np.sort(distances)[:size][-1])

    def _same_wall(self) -> bool:
        """A bare wall's few marks must show. Without any, nearly all of it must, in one light,
        and with its own shading or grain."""
        # Hair and a coat may reach a little past a person's outline.
        marks = self._detail & ~self.faint & ~_grown(~self.free, 2)
        if _count(marks) >= _FEW_CELLS:
            return _share(self._confirmed, marks) >= _LEAST_CONFIRMED
        hues = self._change[..., 1:]
        even = np.abs(hues - np.median(hues[self._usable], axis=0)).max(axis=2) < _EVEN_HUE
        # Hues mean little in poor light.
        even |= self.view.dark | self.better_lit
        return _share(self.unchanged & even, self._usable) >= _LEAST_UNMARKED and (
            not self.relit or same_grain(self._then, self.view, self._plain)
        )

    def _confirms(self, detail: Array) -> bool:
        # One straight edge in a picture can fall on one of the doorway's by chance.
        intricate = detail & self._then.intricate
        return _share(self._confirmed, detail, LEAST_DETAIL) >= _LEAST_CONFIRMED and (
            _count(intricate) < LEAST_DETAIL / 2
            or _share(self._confirmed, intricate) >= _LEAST_CONFIRMED * 0.75
        )

    def _allow_for_light(self, reference: Reference) -> None:
        """Plain cells must keep their colour too, but the exposure may hide or reveal a cell."""
        known, now = reference.view, self.view
        change = self._change = now.tones - known.tones
        samples = change[self._usable & self.unchanged if self.bare else self._confirmed]
        light = np.sort(samples, axis=0)[len(samples) // 2] if len(samples) else np.zeros(3)
        if self.bare:
            light = light.clip(*_LAMP)
        self.better_lit = bool(light[0] > math.log(2) and known.levels.mean() < _DIM)
        in_tone = cv2.inRange(change, light - _TONE_SLACK, light + _TONE_SLACK) > 0
        clipped = known.blown | known.dark | now.dark
        clipped |= now.blown & (
            np.minimum.reduce(cv2.split(known.colours)) > _WHITE / math.exp(light[0])
        )
        in_tone |= clipped & (np.abs(change[..., 0] - light[0]) < _TONE_SLACK[0])
        self.unchanged = self.unchanged & in_tone | self._confirmed
        if self.bare:
            self.unchanged &= known.dark | ~now.dark
        self.unchanged |= reference.unlit & self.faint
        if light[0] > _EXPOSURE:
            # The outline of a shadow goes with it.
            self._usable &= self.unchanged | ~(_grown(known.dark, 1) | now.blown)
        elif light[0] < -_EXPOSURE:
            self._usable &= self.unchanged | ~(known.blown | now.dark)

    def _visible(self, inside: Array) -> Array:
        """Any plain wall looks like any other, so it counts only where it adjoins known detail."""
        visible: Array = self.unchanged & self._usable & inside
        if self.bare:
            return visible
        passable = inside & self.free & (self.unchanged | ~self._usable)
        count, regions = cv2.connectedComponents(passable.view(np.uint8), connectivity=4)
        anchored = np.bincount(regions[self._confirmed & inside], minlength=count) >= 3
        visible &= np.take(anchored, regions.astype(np.intp))
        return visible


def is_bare(view: View, detail: Array) -> bool:
    """Straight edges alone do not tell a place, since any picture may have one where they are."""
    return _count(detail) < LEAST_DETAIL or _count(detail & view.intricate) < _LEAST_INTRICATE


def _grown(cells: Array, by: int) -> Array:
    grown: Array = cv2.dilate(cells.view(np.uint8), np.ones((2 * by + 1,) * 2, np.uint8)) > 0
    return grown


def _count(cells: Array) -> int:
    return int(np.count_nonzero(cells))


def _share(cells: Array, among: Array, least: int = 1) -> float:
    return _count(cells & among) / max(_count(among), least)
