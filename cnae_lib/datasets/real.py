"""Real data: where each file comes from, and how to read it.

Only :func:`fetch_data` uses the network. Files live in the folder named by the environment
variable ``CNAE_DATA_DIR``, or else in the user's cache.
"""

import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pooch
from scipy.io import loadmat


class Source(NamedTuple):
    url: str
    sha256: str
    credit: str


def _benchmark(path: str, sha256: str) -> Source:
    return Source(
        "https://raw.githubusercontent.com/gaetanosettembre/data_unmixing/"
        f"29774c39f00d385b1d7898a8b1f26b3710aa036b/Datasets/{path}",
        sha256,
        "SAMSON sensor, NASA/JPL AVIRIS (Jasper Ridge) and USGS (minerals), with references by "
        "Feiyun Zhu, arXiv:1708.05125. Files from Settembre, Esposito and Del Buono (2025), "
        "doi:10.1186/s40323-025-00313-6 (GPL-3.0), for research and education.",
    )


_CLAY_HASHES = Path(__file__).with_name("clay_hashes.txt").read_text(encoding="utf-8")
CLAY = {
    f"clay_sulfate_basalt/{name}": Source(
        "https://raw.githubusercontent.com/beatricebs/continuum-removal-spectra/"
        f"a6f6ce897faa64cb20f9987be2b5eeef6caaaaca/Data/{name}",
        sha256,
        "Baschetti et al., laboratory mixtures of clay, sulfate and basalt, "
        "doi:10.5281/zenodo.15364090. The data's terms are not stated.",
    )
    for name, sha256 in map(str.split, _CLAY_HASHES.splitlines())
}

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
    "Samson.mat": _benchmark(
        "Samson/Samson.mat", "1ebacaf7cd32bfc31c0ee3fd56c63a7f29a434893a8b45705fb59cd8a0c8beb6"
    ),
    "Samson_GT.mat": _benchmark(
        "Samson/Samson_GT.mat", "ce768182ce5292390180f827ff5769112cf3d299f4e64ab43e950a310b7ec9fa"
    ),
    "jasperRidge2_R198.mat": _benchmark(
        "Jasper/jasperRidge2_R198.mat",
        "0e4118a6452f6044978a8ca3762fb0f791115467904936d463c4e111e56e682e",
    ),
    "Jasper_GT.mat": _benchmark(
        "Jasper/Jasper_GT.mat", "92f5697b43705802b904fd13ba99b6ce65a3d203682864abc3fbec922beec374"
    ),
    "Cuprite_GT_nEnd12.mat": _benchmark(
        "Cuprite/Cuprite_GT_nEnd12.mat",
        "011be17bb753b7d608745d5130fbb1bf326a6cb984421207ef72091fc7a33503",
    ),
    **CLAY,
}


def fetch_data() -> Path:
    """Download missing or damaged files, print their credits, and return the folder."""
    for name, source in SOURCES.items():
        path = data_folder() / name
        pooch.retrieve(source.url, f"sha256:{source.sha256}", fname=path.name, path=path.parent)
    print(*dict.fromkeys(source.credit for source in SOURCES.values()), sep="\n")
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


def load_samson() -> tuple[np.ndarray, np.ndarray]:
    """Return the Samson scene, (95, 95, 156), and reference abundances of soil, tree and water.

    The reference comes from a linear unmixing, and is not a measurement.
    """
    return _scene(95, "Samson.mat", "V", "Samson_GT.mat")


def load_jasper() -> tuple[np.ndarray, np.ndarray]:
    """Return Jasper Ridge, (100, 100, 198), and reference abundances of tree, water, dirt and road.

    The reference comes from a linear unmixing, and is not a measurement.
    """
    cube, abundances = _scene(100, "jasperRidge2_R198.mat", "Y", "Jasper_GT.mat")
    return cube / 5000, abundances


def _scene(side: int, name: str, variable: str, reference: str) -> tuple[np.ndarray, np.ndarray]:
    pixels, abundances = loadmat(_verified(name))[variable], loadmat(_verified(reference))["A"]
    return pixels.T.reshape(side, side, -1, order="F"), abundances.T.reshape(
        side, side, -1, order="F"
    )


def load_clay() -> tuple[np.ndarray, np.ndarray]:
    """Return 159 laboratory spectra, and the proportions of clay, sulfate and basalt in each.

    The spectra run from 400 to 2400 nm in steps of 1 nm. The proportions are those of preparation.
    """
    spectra = np.array([np.loadtxt(_verified(name), usecols=1)[50:2051] for name in CLAY])
    return spectra, np.array([_proportions(Path(name).name) for name in CLAY])


def _proportions(name: str) -> list[float]:
    """Read a file name, in which a pure material has no percentage.

    >>> _proportions("NAu-1-10_HEX-20_FV7-70_00000.txt"), _proportions("Hexa_00002.txt")
    ([0.1, 0.2, 0.7], [0.0, 1.0, 0.0])
    """
    found = (re.search(rf"{m}[-_](\d\d_)?", name.lower()) for m in ("nau-1", "hexa?", "fv7"))
    return [int((match[1] or "100_")[:-1]) / 100 if match else 0.0 for match in found]


def load_minerals() -> np.ndarray:
    """Return the reflectances of twelve Cuprite minerals, (12, 224)."""
    return loadmat(_verified("Cuprite_GT_nEnd12.mat"))["M"].T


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
