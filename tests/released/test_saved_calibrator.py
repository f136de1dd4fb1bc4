"""A `Calibrator` saved by a release opens whole, and gives what it gave then.

Release 2b2df28 wrote everything in `calibrator_format_1`, from simulated data. Never regenerate it.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from cnae_lib import Calibrator

FOLDER = Path(__file__).with_name("calibrator_format_1")
EXPECTED = json.loads((FOLDER / "expected.json").read_bytes())
pytestmark = pytest.mark.filterwarnings("ignore:Samples unlike", "ignore:The samples as a whole")


@pytest.mark.parametrize("name", EXPECTED)
@pytest.mark.parametrize("saved_again", [False, True])
def test_it_opens_whole_and_gives_the_outputs_of_the_release(name, saved_again, tmp_path):
    model, then = Calibrator.load(FOLDER / f"{name}.npz"), EXPECTED[name]
    if saved_again:
        model.save(tmp_path / "again.npz")
        model = Calibrator.load(tmp_path / "again.npz")
    assert model.get_params().items() >= then["settings"].items()
    assert {key: getattr(model, key) for key in then["attributes"]} == then["attributes"]
    assert {concern.code: concern.fields for concern in model.concerns_} == then["concerns"]
    assert list(getattr(model, "feature_names_in_", [])) == then["columns"]

    with np.load(FOLDER / f"{name}.outputs.npz") as stored:
        outputs = dict(stored)
    X = pd.DataFrame(outputs["X"], columns=then["columns"]) if then["columns"] else outputs["X"]
    for method in ("predict", "error_bars", "novelty"):
        assert_allclose(getattr(model, method)(X), outputs[method], 1e-6, 1e-9, strict=True)


def layout(path):
    with np.load(path) as file:
        return json.loads(file["header"].item()), {key: file[key].shape for key in file}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_file_has_the_released_layout_whatever_the_attributes(name, tmp_path):
    model = Calibrator.load(FOLDER / f"{name}.npz")
    model._added_later = 1
    model.save(tmp_path / "again.npz")
    assert layout(tmp_path / "again.npz") == layout(FOLDER / f"{name}.npz")
