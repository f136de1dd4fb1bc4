"""Synthetic mixtures with known sources, and the real data of the book."""

from cnae_lib.datasets.real import fetch_data, load_coil20, load_moffett
from cnae_lib.datasets.subspaces import make_shapes, mix_sources
from cnae_lib.datasets.synthetic import Mixture, make_demo, make_mixture

__all__ = [
    "Mixture",
    "fetch_data",
    "load_coil20",
    "load_moffett",
    "make_demo",
    "make_mixture",
    "make_shapes",
    "mix_sources",
]
