"""What the verdict says, in Python, in the terminal and in the report."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from bs4 import BeautifulSoup

from cnae_lib import Unmixer

ASSUMPTION = "each material is absent from, or nearly pure in, some samples"


def test_a_blind_verdict_opens_with_its_assumption_and_gives_every_finding(unmix, scene):
    X = np.random.default_rng(0).normal(scene.X, 1e-4)
    X[5, 3] += 0.2
    np.save("spiked.npy", X)
    printed = unmix("spiked.npy").out.splitlines()
    found = Unmixer.load("out/model.npz").diagnostics_
    assert len(found.findings) > 3
    assert set(str(found).splitlines()) <= set(printed)
    headline, second, *_ = str(found).splitlines()
    assert "cannot show that the result is right" in headline
    assert ASSUMPTION in second
    assert printed[printed.index(headline) + 1] == second
    verdict = BeautifulSoup(Path("out/report.html").read_text("utf-8"), "html.parser").section
    assert list(verdict.stripped_strings)[:2] == [headline, second]
    assert verdict["class"] == ["unconfirmed"]

    doubted = replace(found, raised={"structure": {"reach": 0.05}})
    assert ASSUMPTION in str(doubted).splitlines()[1]
    assert not any(map(str.isdigit, doubted.concerns[0]))
    assert ASSUMPTION not in str(replace(found, vertices="known"))
    assert not replace(found, calibration_error=0.01).assumption
