"""Time and peak memory of ``cnae unmix`` on large ENVI cubes, which go in the temporary folder."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import rasterio

from cnae_book.datasets import smooth_spectra
from cnae_book.runner import Experiment, Row
from cnae_lib.io.readers.rasters import gdal
from cnae_lib.metrics import abundance_rmse

K = 4
# The order in which each interleave stores lines, samples and bands.
AXES = {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}


def write_cube(path: Path, interleave: str, shape: tuple[int, int, int], seed: int) -> np.ndarray:
    """Write saturated mixtures as float32, a line at a time, and return their abundances."""
    (lines, samples, bands), axes, rng = shape, AXES[interleave], np.random.default_rng(seed)
    pure = np.exp(0.4 * smooth_spectra(K, bands, rng))
    S = rng.dirichlet(np.ones(K), (lines, samples))
    stored = np.memmap(path, "<f4", "w+", shape=tuple(shape[axis] for axis in axes))
    for line, abundances in zip(stored.transpose(np.argsort(axes)), S, strict=True):
        line[:] = rng.normal(np.tanh(abundances @ pure), 0.002)
    stored.flush()
    path.with_suffix(".hdr").write_text(
        f"ENVI\nlines = {lines}\nsamples = {samples}\nbands = {bands}\n"
        f"data type = 4\nbyte order = 0\ninterleave = {interleave}\n"
    )
    return S


def unmix_cube(
    interleave: str, lines: int, samples: int, bands: int, seed: int, curve: str = "auto"
) -> Row:
    """Time the whole command by the clock, on one thread, and score every pixel."""
    with TemporaryDirectory() as scratch:
        cube, output = Path(scratch, "cube.img"), Path(scratch, "results")
        S = write_cube(cube, interleave, (lines, samples, bands), seed)
        measured = [
            sys.executable,
            "-m",
            "cnae_book.experiments.memory",
            "env",
            "OMP_NUM_THREADS=1",
        ]
        command = [sys.executable, "-m", "cnae_lib", "unmix", cube, "-k", K, "-o", output]
        command += ["--curve", curve]
        began = perf_counter()
        run = subprocess.run([*measured, *map(str, command)], capture_output=True, text=True)
        seconds = perf_counter() - began
        if run.returncode:
            raise RuntimeError(run.stderr)
        with gdal(), rasterio.open(output / "abundances.tif") as image:
            estimate = image.read().reshape(K, -1).T
        return {
            "file_gb": cube.stat().st_size / 1e9,
            "wall_seconds": seconds,
            "peak_gb": float(run.stdout),
            "rmse": abundance_rmse(S.reshape(-1, K), estimate),
        }


_COMMAND = {"method": "cnae unmix", "seed": 0}
CUBES = Experiment(
    "cubes",
    unmix_cube,
    [
        _COMMAND | {"interleave": interleave, "lines": lines, "samples": 1000, "bands": 200}
        for interleave, lines in [("bsq", 5000), *((interleave, 500) for interleave in AXES)]
    ],
    tiny=[
        _COMMAND
        | {"interleave": "bil", "lines": 10, "samples": 30, "bands": 20, "curve": "per_channel"}
    ],
    alone=True,
)
