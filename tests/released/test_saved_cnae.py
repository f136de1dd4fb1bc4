"""A `CNAE` saved by a release opens whole, and gives what it gave then.

Release 114dd6e wrote everything in `cnae_format_1`, and 2b2df28 `cnae_format_2`, from simulated
data. Never regenerate them.
"""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cnae_lib import CNAE
from cnae_lib.linearize import Recipe

HERE = Path(__file__).parent
EXPECTED = {
    f"{folder}/{name}": then
    for folder in ("cnae_format_1", "cnae_format_2")
    for name, then in json.loads((HERE / folder / "expected.json").read_bytes()).items()
}


@pytest.mark.parametrize("name", EXPECTED)
@pytest.mark.parametrize("saved_again", [False, True])
def test_it_opens_whole_and_gives_the_outputs_of_the_release(name, saved_again, tmp_path):
    model, then = CNAE.load(HERE / f"{name}.npz"), EXPECTED[name]
    if saved_again:
        model.save(tmp_path / "again.npz")
        model = CNAE.load(tmp_path / "again.npz")
    settings = dict(then["settings"])
    if isinstance(settings["preset"], dict):
        settings["preset"] = Recipe(**settings["preset"])
    assert model.get_params().items() >= settings.items()
    implied_by_format_1 = {"first_multipliers": "zero", "keep": "auto"}
    assert asdict(model.recipe_).items() >= (implied_by_format_1 | then["recipe"]).items()
    assert {key: getattr(model, key) for key in then["attributes"]} == then["attributes"]
    assert model.ignored_channels_.tolist() == then["ignored_channels"]

    with np.load(HERE / f"{name}.outputs.npz") as stored:
        outputs = dict(stored)
    X = pd.DataFrame(outputs["X"], columns=then["columns"]) if then["columns"] else outputs["X"]
    close = {"atol": 1e-9 if model.recipe_.dtype == "float64" else 1e-3}
    assert_allclose(model.transform(X), outputs["transform"], **close)
    rebuilt = model.inverse_transform(outputs["transform"])
    assert_allclose(rebuilt, outputs["inverse_transform"], **close)
    assert_array_equal(model.history_.to_numpy(float), outputs["history"])
    assert_array_equal(model.checks_.to_numpy(float), outputs["checks"])
