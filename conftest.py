"""Settings shared by the tests, the doctests and the notebooks."""

import os
from functools import cache

import pytest
from hypothesis import settings

from cnae_lib.datasets.real import SOURCES, data_folder

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=25)
settings.load_profile("seeded")


@cache
def reads_real_data(path):
    """A notebook that needs the real data says so with the tag `needs-data` on a cell."""
    return path.suffix == ".ipynb" and '"needs-data"' in path.read_text(encoding="utf-8")


def pytest_runtest_setup(item):
    if not (item.get_closest_marker("data") or reads_real_data(item.path)):
        return
    if missing := [name for name in SOURCES if not (data_folder() / name).exists()]:
        message = f"Needs {len(missing)} data file(s): run `make data`, or set CNAE_DATA_DIR."
        required = os.environ.get("CI") == "true" and os.environ.get("CNAE_DATA_DIR")
        (pytest.fail if required else pytest.skip)(message)
