"""Make the figures that the site hands out smaller. The chapters' sources keep the originals."""

from functools import cache
from io import BytesIO

import numpy as np
from PIL import Image

# How much a pixel's red, green or blue may change, out of 255.
LARGEST_ERROR = 24
MEAN_ERROR = 1


@cache
def with_palette(png: bytes) -> bytes:
    """Return a PNG redrawn in 256 colours, which takes about a third of the space.

    A picture is returned as it is if it has transparent parts or needs more colours.
    """
    original = Image.open(BytesIO(png))
    if original.convert("RGBA").getchannel("A").getextrema() != (255, 255):
        return png
    colours = original.convert("RGB")
    # This method bounds the largest error. The others shift the colours of thin lines.
    reduced = colours.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    errors = np.abs(np.asarray(reduced.convert("RGB"), int) - np.asarray(colours))
    if errors.max() > LARGEST_ERROR or errors.mean() >= MEAN_ERROR:
        return png
    saved = BytesIO()
    reduced.save(saved, "png", optimize=True)
    return min(png, saved.getvalue(), key=len)
