"""Ten cartoon faces, drawn from ellipses and strokes on the square [-1, 1] x [-1, 1]."""

from collections.abc import Callable
from functools import cache

import numpy as np

Part = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Takes pixel coordinates x and y, and returns the ink at each, from 0 to 1."""

_PEN = 0.035  # Half the width of a line.


def _blob(cx: float, cy: float, rx: float, ry: float, shade: float = 1) -> Part:
    return lambda x, y: shade * (np.hypot((x - cx) / rx, (y - cy) / ry) < 1)


def _oval(cx: float, cy: float, rx: float, ry: float) -> Part:
    outer, inner = _blob(cx, cy, rx + _PEN, ry + _PEN), _blob(cx, cy, rx - _PEN, ry - _PEN)
    return lambda x, y: outer(x, y) - inner(x, y)


def _box(cx: float, cy: float, rx: float, ry: float, shade: float = 1) -> Part:
    return lambda x, y: shade * ((abs(x - cx) < rx) & (abs(y - cy) < ry))


def _stroke(cx: float, cy: float, rx: float, bend: float = 0, tilt: float = 0) -> Part:
    """A piece of a parabola. A positive bend smiles."""
    return lambda x, y: _box(cx, cy, rx, _PEN)(x, y - (bend * (x - cx) + tilt) * (x - cx))


def _pair(part: Part) -> Part:
    return lambda x, y: part(abs(x), y)


_HEAD, _EYES = _oval(0, -0.1, 0.65, 0.7), _pair(_blob(0.25, 0.08, 0.07, 0.09))
_SMILE, _FROWN = _stroke(0, -0.5, 0.33, bend=1.8), _stroke(0, -0.35, 0.28, bend=-1.8)
_WINK = _blob(-0.25, 0.08, 0.08, 0.1), _stroke(0.25, 0.08, 0.13, bend=-3)
_GLASSES = _pair(_oval(0.28, 0.08, 0.2, 0.2)), _stroke(0, 0.1, 0.08)

FACES: dict[str, tuple[Part, ...]] = {
    "smile": (_HEAD, _EYES, _SMILE),
    "glasses": (_HEAD, _EYES, *_GLASSES, _stroke(0, -0.45, 0.2)),
    "top hat": (_HEAD, _EYES, _SMILE, _box(0, 0.75, 0.4, 0.22, 0.6), _stroke(0, 0.52, 0.8)),
    "beard": (_HEAD, _EYES, _blob(0, -0.66, 0.45, 0.32, 0.6), _stroke(0, -0.25, 0.3, bend=-1)),
    "bear": (_HEAD, _EYES, _pair(_blob(0.58, 0.58, 0.22, 0.22, 0.7)), _oval(0, -0.38, 0.25, 0.2)),
    "wink": (_HEAD, *_WINK, _stroke(0.05, -0.48, 0.3, 1.2, 0.3), _blob(0.25, 0.6, 0.45, 0.14)),
    "cross": (_HEAD, _EYES, _FROWN, _pair(_stroke(0.26, 0.28, 0.17, tilt=0.5))),
    "pigtails": (_HEAD, _EYES, _SMILE, _pair(_blob(0.82, -0.3, 0.14, 0.45, 0.6))),
    "surprise": (
        _oval(0, 0, 0.55, 0.9),
        _pair(_oval(0.22, 0.3, 0.12, 0.15)),
        _blob(0, -0.4, 0.17, 0.25),
    ),
    "rabbit": (
        _oval(0, -0.4, 0.6, 0.52),
        _pair(_oval(0.28, 0.52, 0.14, 0.42)),
        _pair(_blob(0.22, -0.28, 0.07, 0.07)),
        _box(0, -0.62, 0.09, 0.1),
    ),
}


@cache
def draw_face(name: str, pixels: int) -> np.ndarray:
    """Return the ink of one face as a square image, indexed [x, y]."""
    x, y = (2 * np.indices((pixels, pixels)) + 1) / pixels - 1
    return np.max([part(x, y) for part in FACES[name]], axis=0).astype(float)
