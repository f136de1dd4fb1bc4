"""Download and read the real data.

Only :func:`fetch_data` uses the network. Files live in the folder named by the environment
variable ``CNAE_DATA_DIR``, or else in the user's cache. ``sources.toml`` gives each file's address,
hash and credit.

The functions import pooch themselves, so that simulating data needs only numerical packages.
"""

import os
import re
import tomllib
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.io import loadmat


class Source(NamedTuple):
    url: str
    sha256: str
    credit: str


_LISTING = tomllib.loads(Path(__file__).with_name("sources.toml").read_text(encoding="utf-8"))
SOURCES = {
    name: Source(collection["base"] + address, sha256, collection["credit"])
    for collection in _LISTING["collection"]
    for name, address, sha256 in collection["files"]
}
CLAY = [name for name in SOURCES if name.startswith("clay_sulfate_basalt/")]
OXIDES = [name for name in SOURCES if name.startswith("more_mixtures/oxides/")]


def fetch_data() -> Path:
    """Download the real data that are missing or damaged, and print their credits.

    Returns
    -------
    Path
        Their folder: the environment variable ``CNAE_DATA_DIR``, or else one in the user's cache.
    """
    import pooch

    for name, source in SOURCES.items():
        path = data_folder() / name
        pooch.retrieve(source.url, f"sha256:{source.sha256}", fname=path.name, path=path.parent)
    print(*dict.fromkeys(source.credit for source in SOURCES.values()), sep="\n")
    return data_folder()


def load_moffett() -> np.ndarray:
    """Load the AVIRIS scene of Moffett Field.

    The lake is at the top, and the first three bands are constant. The file has no wavelengths
    and no ground truth.

    Returns
    -------
    (50, 50, 189) array
        Rows, columns and bands, scaled to [0, 1].

    Raises
    ------
    FileNotFoundError
        If neither :func:`fetch_data` nor ``make data`` has been run.
    """
    return loadmat(verified_path("Moffett_vca.mat"))["Y"].T.reshape(50, 50, -1)


def load_coil20() -> tuple[np.ndarray, np.ndarray]:
    """Load COIL-20: photographs of 20 objects, each from 72 angles.

    Returns
    -------
    images : (1440, 32, 32) array
        Upright grey images, in [0, 1].
    objects : (1440,) array of int
        The object in each, from 0 to 19.

    Raises
    ------
    FileNotFoundError
        If neither :func:`fetch_data` nor ``make data`` has been run.
    """
    stored = loadmat(verified_path("COIL20.mat"))
    return stored["X"].reshape(-1, 32, 32).transpose(0, 2, 1), stored["Y"].ravel().astype(int) - 1


def load_samson() -> tuple[np.ndarray, np.ndarray]:
    """Return the Samson scene, (95, 95, 156), and reference abundances of soil, tree and water.

    The reference comes from a linear unmixing, and is not a measurement.
    """
    return _image("Samson.mat", "V", 95), _image("Samson_GT.mat", "A", 95)


def load_jasper() -> tuple[np.ndarray, np.ndarray]:
    """Return Jasper Ridge, (100, 100, 198), and reference abundances of tree, water, dirt and road.

    The reference comes from a linear unmixing, and is not a measurement.
    """
    return _image("jasperRidge2_R198.mat", "Y", 100) / 5000, _image("Jasper_GT.mat", "A", 100)


def _image(name: str, variable: str, side: int) -> np.ndarray:
    return loadmat(verified_path(name))[variable].T.reshape(side, side, -1, order="F")


def load_clay() -> tuple[np.ndarray, np.ndarray]:
    """Return 159 laboratory spectra, and the proportions of clay, sulfate and basalt in each.

    The spectra run from 400 to 2400 nm in steps of 1 nm. The proportions are those of preparation.
    """
    spectra = np.array([np.loadtxt(verified_path(name), usecols=1)[50:2051] for name in CLAY])
    return spectra, np.array([_proportions(Path(name).name) for name in CLAY])


def _proportions(name: str) -> list[float]:
    """Read a file name, in which a pure material has no percentage.

    >>> _proportions("NAu-1-10_HEX-20_FV7-70_00000.txt"), _proportions("Hexa_00002.txt")
    ([0.1, 0.2, 0.7], [0.0, 1.0, 0.0])
    """
    found = (re.search(rf"{m}[-_](\d\d_)?", name.lower()) for m in ("nau-1", "hexa?", "fv7"))
    return [int((match[1] or "100_")[:-1]) / 100 if match else 0.0 for match in found]


def load_tissue() -> tuple[np.ndarray, np.ndarray]:
    """Return 42 mixtures' log2 expression of 13,841 genes, and their liver, brain and lung."""
    import rdata

    X, S = (
        np.array(
            *rdata.read_rda(verified_path(f"tissue_mixtures/{name}LiverBrainLung.RData")).values()
        ).T
        for name in ("dataset", "proportions")
    )
    return X, S / S.sum(axis=1, keepdims=True)


def load_oxides() -> tuple[np.ndarray, np.ndarray]:
    """Return reflectances of oxide powders, 1001 to 2500 nm, and their shares of Al, Fe and Si.

    There are 42 compositions, with repeats. The shares are the authors', and are not by mass.
    """
    powders, spectra, shares = ["Al", "Fe", "Si"], [], []
    arrays = {Path(name): loadmat(verified_path(name)).popitem()[1].T for name in OXIDES}
    tables = {path.parent: S for path, S in arrays.items() if path.stem.startswith("Abundance")}
    for path, X in arrays.items():
        kind, label = path.stem.rsplit("_", 1)
        if kind == "Pure":
            held = {label: 1.0}
        elif label.isdigit():
            row = ["125", "25", "375", "50", "625", "75", "875"].index(label)
            held = dict(zip(kind.split("_"), tables[path.parent][row], strict=True))
        else:
            continue
        spectra.append(X)
        shares += [[held.get(powder, 0.0) for powder in powders]] * len(X)
    return np.vstack(spectra), np.array(shares) / np.sum(shares, axis=1, keepdims=True)


def data_folder() -> Path:
    import pooch

    return Path(os.environ.get("CNAE_DATA_DIR") or pooch.os_cache("cnae_lib")).expanduser()


def verified_path(name: str) -> Path:
    """Return the path of a downloaded file, after checking its hash."""
    import pooch

    path = data_folder() / name
    cure = "Run `make data` or cnae_lib.datasets.fetch_data(), or set CNAE_DATA_DIR to its folder."
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing. {cure}")
    if pooch.file_hash(str(path)) != SOURCES[name].sha256:
        raise ValueError(f"{path} is damaged or is another file: its SHA-256 differs. {cure}")
    return path
