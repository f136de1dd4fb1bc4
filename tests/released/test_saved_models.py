"""Models saved by a release open whole, and give what they gave then.

Release 0f2a481 wrote everything in `format_1`, 114dd6e `format_2` and 2b2df28 `format_3`, from
simulated data. Never regenerate them.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cnae_lib import Unmixer
from cnae_lib.app.cli import main

HERE, FORMATS = Path(__file__).parent, ("format_1", "format_2", "format_3")
EXPECTED = {
    f"{folder}/{name}": then
    for folder in FORMATS
    for name, then in json.loads((HERE / folder / "expected.json").read_bytes()).items()
}
pytestmark = pytest.mark.filterwarnings("ignore:Samples unlike")


@pytest.fixture(params=["as released", "saved again"])
def opened(request, tmp_path):
    def load(name):
        model = Unmixer.load(HERE / f"{name}.npz")
        if request.param == "saved again":
            model.save(tmp_path / "again.npz")
            return Unmixer.load(tmp_path / "again.npz")
        return model

    return load


@pytest.mark.parametrize("name", EXPECTED)
def test_settings_diagnostics_and_metadata_are_whole(opened, name):
    model, then = opened(name), EXPECTED[name]
    assert {key: model.get_params()[key] for key in then["settings"]} == then["settings"]
    assert {k: getattr(model.diagnostics_, k) for k in then["diagnostics"]} == then["diagnostics"]
    assert len(model.diagnostics_.concerns) == len(then["concerns"])
    assert model.metadata_ == then["metadata"]
    assert list(getattr(model, "feature_names_in_", [])) == (then["columns"] or [])
    numbered = [f"unmixer{k}" for k in range(then["diagnostics"]["n_components"])]
    assert list(model.get_feature_names_out()) == then.get("components", numbered)
    if "endmember_labels" in then:
        assert list(model.endmembers.index) == then["endmember_labels"]


@pytest.mark.parametrize("name", EXPECTED)
def test_outputs_are_those_of_the_release(opened, name):
    model = opened(name)
    with np.load(HERE / f"{name}.outputs.npz") as stored:
        then = dict(stored)
    columns = EXPECTED[name]["columns"]
    X = pd.DataFrame(then["X"], columns=columns) if columns else then["X"]
    assert_array_equal(model.ignored_channels_, then["ignored_channels"])
    assert_allclose(model.endmembers_, then["endmembers"], atol=1e-9)
    assert_allclose(model.linearize(X), then["linearize"], atol=1e-9)
    assert_allclose(
        model.inverse_transform(then["transform"]), then["inverse_transform"], atol=1e-9
    )
    assert_allclose(model.transform(X), then["transform"], atol=1e-3)
    assert_allclose(model.error_bars(X), then["error_bars"], rtol=0.05, atol=1e-5)
    assert_allclose(model.residuals(X), then["residuals"], rtol=0.05, atol=1e-5)
    if model.diagnostics_.standards:
        assert_array_equal(model.novelty(X) > 1, then["unlike"])
    if "novelty" in then:
        assert_allclose(model.novelty(X), then["novelty"], rtol=0.05)


@pytest.mark.parametrize("folder", [HERE / name for name in FORMATS], ids=FORMATS)
def test_the_command_applies_its_released_model(tmp_path, folder):
    model, table = folder / "command.npz", folder / "command.input.csv"
    assert main(["apply", str(model), str(table), "-o", str(tmp_path)]) == 0
    assert {"report.html", "model.npz"} < {path.name for path in tmp_path.iterdir()}
    for name in ("abundances", "error_bars", "residuals", "endmembers"):
        now, then = (
            pd.read_csv(p) for p in (tmp_path / f"{name}.csv", folder / f"command.{name}.csv")
        )
        pd.testing.assert_frame_equal(now, then, rtol=0, atol=1e-3)
