"""Real data: where each file comes from, and how to read it.

Only :func:`fetch_data` uses the network. Files live in the folder named by the environment
variable ``CNAE_DATA_DIR``, or else in the user's cache.
"""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pooch
from scipy.io import loadmat


class Source(NamedTuple):
    url: str
    sha256: str
    credit: str


SOURCES = {
    "Moffett_vca.mat": Source(
        "https://raw.githubusercontent.com/ricardoborsoi/unmixing_spectral_variability/"
        "d069df8ef6f0e5641f9fcf346121931e0c23bc21/"
        "methods/DeepGUn/other_methods/PLMMv1/demo/Moffett_vca.mat",
        "164d34913e2aa4901d480851d32e9d4db268d980e67afb7d754a0446b9bf0780",
        "NASA/JPL AVIRIS. File from the PLMM 1.0 toolbox (GPL-3.0-or-later) of P.-A. Thouvenin, "
        "N. Dobigeon and J.-Y. Tourneret (2015). The data's own terms are not stated.",
    ),
    "COIL20.mat": Source(
        "https://raw.githubusercontent.com/jundongl/scikit-feature/"
        "48cffad4e88ff4b9d2f1c7baffb314d1b3303792/skfeature/data/COIL20.mat",
        "4595ebdda07f47b0eb014fcfaddc22b452f9aed9c1d9261a0d5bc336c1ee1344",
        "S. A. Nene, S. K. Nayar and H. Murase, Columbia Object Image Library, CUCS-005-96 (1996). "
        "File from scikit-feature (GPL-2.0). The data's own terms are not stated.",
    ),
}


def fetch_data() -> Path:
    """Download missing or damaged files, print their credits, and return the folder."""
    for name, source in SOURCES.items():
        pooch.retrieve(source.url, f"sha256:{source.sha256}", fname=name, path=data_folder())
        print(f"{name}: {source.credit}")
    return data_folder()


def load_moffett() -> np.ndarray:
    """Return the AVIRIS Moffett Field scene as a (50, 50, 189) cube, scaled to [0, 1].

    The lake is at the top, and the first three bands are constant. The file has no wavelengths
    and no ground truth. Run ``make data`` or :func:`fetch_data` first.
    """
    return loadmat(_verified("Moffett_vca.mat"))["Y"].T.reshape(50, 50, -1)


def load_coil20() -> tuple[np.ndarray, np.ndarray]:
    """Return COIL-20: upright (1440, 32, 32) images in [0, 1], and their objects, 0 to 19.

    Run ``make data`` or :func:`fetch_data` first.
    """
    stored = loadmat(_verified("COIL20.mat"))
    return stored["X"].reshape(-1, 32, 32).transpose(0, 2, 1), stored["Y"].ravel().astype(int) - 1


def data_folder() -> Path:
    return Path(os.environ.get("CNAE_DATA_DIR") or pooch.os_cache("cnae_lib")).expanduser()


def _verified(name: str) -> Path:
    path = data_folder() / name
    cure = "Run `make data` or cnae_lib.datasets.fetch_data(), or set CNAE_DATA_DIR to its folder."
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing. {cure}")
    if pooch.file_hash(str(path)) != SOURCES[name].sha256:
        raise ValueError(f"{path} is damaged or is another file: its SHA-256 differs. {cure}")
    return path
