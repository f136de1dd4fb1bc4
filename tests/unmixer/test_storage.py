import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from cnae_lib import Unmixer
from cnae_lib.metrics import match_components
from tests.unmixer.mixtures import BENT, PURE, SHADED, S, unmixer


@pytest.fixture(scope="module")
def shared():
    return unmixer(curve="shared").fit(BENT)


@pytest.mark.parametrize("settings", [{"normalize": True}, {"endmembers": np.tanh(PURE / 2)}])
def test_everything_survives_a_round_trip(tmp_path, settings):
    table = pd.DataFrame(SHADED, columns=[f"={m} µm" for m in range(20)])
    model = unmixer(curve="shared", **settings).fit(table)
    model.metadata_["site"] = ["Zürich", 47.4]
    model.save(tmp_path / "model")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    loaded = Unmixer.load(tmp_path / "model")
    for method in ("transform", "error_bars", "residuals"):
        assert_array_equal(getattr(loaded, method)(table), getattr(model, method)(table))
    assert loaded.diagnostics_ == model.diagnostics_
    assert loaded.metadata_ == {"site": ["Zürich", 47.4]}
    assert_array_equal(loaded.feature_names_in_, table.columns)
    assert_array_equal(clone(loaded).fit(table).endmembers_, model.endmembers_)


def test_format_1_still_opens():
    """The fixture is `unmixer(curve="shared").fit(BENT)`. Never regenerate it."""
    model = Unmixer.load(Path(__file__).with_name("format_1.npz"))
    order = match_components(S, model.transform(BENT))
    assert_allclose(model.transform(np.tanh(S @ PURE))[:, order], S, atol=0.02)
    assert_allclose(model.endmembers_[order], np.tanh(PURE), atol=0.02)
    assert 1e-3 < np.median(model.error_bars(BENT)) < 4e-3
    assert (model.curve, model.diagnostics_.vertices) == ("shared", "min_volume")


def test_other_files_are_refused(tmp_path, shared):
    shared.save(tmp_path / "good.npz")
    (tmp_path / "cut.npz").write_bytes((tmp_path / "good.npz").read_bytes()[:-200])
    (tmp_path / "empty.npz").touch()
    (tmp_path / "text.npz").write_text("1,2,3")
    np.savez(tmp_path / "other.npz", X=BENT)
    np.save(tmp_path / "array.npy", BENT)
    for name in ("cut.npz", "empty.npz", "text.npz", "other.npz", "array.npy"):
        with pytest.raises(ValueError, match="not a saved Unmixer"):
            Unmixer.load(tmp_path / name)
    np.savez(tmp_path / "later.npz", header=json.dumps({"version": 5}))
    with pytest.raises(ValueError, match=r"version 5.*Upgrade"):
        Unmixer.load(tmp_path / "later.npz")


def test_no_flipped_bit_gives_a_traceback_or_another_model(tmp_path, shared):
    shared.save(path := tmp_path / "model.npz")
    good, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    flags = [match.start() + 8 for match in re.finditer(b"PK\x01\x02", good)]
    for place in [*flags, *rng.integers(len(good), size=60)]:
        path.write_bytes(good[:place] + bytes([good[place] ^ 1]) + good[place + 1 :])
        try:
            assert_array_equal(Unmixer.load(path).endmembers_, shared.endmembers_)
        except ValueError as error:
            refused += "is damaged" in str(error)
    assert refused >= len(flags) + 30


@pytest.mark.parametrize("source", ["new", "format 1"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda arrays, header: arrays.update(variance=-arrays["variance"]),
        lambda arrays, header: arrays.update(corners=arrays["corners"][:, 1:]),
        lambda arrays, header: arrays.update(slopes=np.nan * arrays["slopes"]),
        lambda arrays, header: arrays.update(knots=arrays["knots"][:, ::-1]),
        lambda arrays, header: arrays.pop("alpha"),
        lambda arrays, header: header["settings"].update(colour="red"),
        lambda arrays, header: header["settings"].update(curve="cubic"),
        lambda arrays, header: header["diagnostics"].update(n_components=2),
        lambda arrays, header: header["diagnostics"].update(vertices="guessed"),
        lambda arrays, header: header.update(version="two"),
    ],
)
def test_an_inconsistent_file_is_refused(tmp_path, shared, source, damage):
    shared.save(path := tmp_path / "model.npz")
    with np.load(path if source == "new" else Path(__file__).with_name("format_1.npz")) as archive:
        arrays = dict(archive)
    damage(arrays, header := json.loads(arrays.pop("header").item()))
    np.savez(path, header=json.dumps(header), **arrays)
    with pytest.raises(ValueError, match="is damaged"):
        Unmixer.load(path)
