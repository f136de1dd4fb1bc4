from dataclasses import astuple, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from cnae_lib.linearize.splines.curves import Curves
from cnae_lib.unmixer import starts
from cnae_lib.unmixer.fit import FULL, fit, linearization_of
from cnae_lib.unmixer.infer import assess, infer
from cnae_lib.unmixer.model import Model
from cnae_lib.unmixer.objective import Fixed, Objective

RNG = np.random.default_rng(0)
PURE = RNG.uniform(0.2, 1.2, (3, 8))
X = RNG.normal(np.tanh(RNG.dirichlet(np.ones(3), 60) @ PURE), 0.02)


def rough_model(shared=True, **changes):
    curves = starts.straight_curves(np.vstack([X, np.tanh(PURE)]), 5, True)
    curves = Curves(*(np.repeat(part, 1 if shared else 8, axis=0) for part in astuple(curves)))
    return replace(Model.plain(curves, np.tanh(PURE), np.full(8, 0.03**2)), **changes)


@pytest.mark.parametrize("alpha", [None, np.array([0.8, 1, 1.5])])
@pytest.mark.parametrize(
    ("model", "held"),
    [
        (rough_model(), Fixed(curves=True)),
        (rough_model(), Fixed()),
        (rough_model(noise_in_data=True), Fixed(degree=1)),
        (rough_model(False, noise_in_data=True), Fixed(endmembers=np.tanh(PURE[:1]))),
        (rough_model(False, brightness=0.2, nuisance=np.full((1, 8), 0.02)), Fixed()),
        (rough_model(brightness=0.2, noise_in_data=True), Fixed(endmembers=np.tanh(PURE[:2]))),
    ],
)
def test_the_gradient_is_that_of_the_objective(model, held, alpha):
    model, rng = replace(model, alpha=alpha, side_width=0.002), np.random.default_rng(1)
    view = linearization_of(model, X, infer(model, X))
    objective = Objective(model, view._replace(kept=rng.random(X.shape) > 0.05), held)
    theta = objective.start + 1e-3 * rng.standard_normal(objective.start.size)
    steps = 1e-6 * np.eye(theta.size)
    numerical = [(objective(theta + h).value - objective(theta - h).value) / 2e-6 for h in steps]
    # Expectation propagation stops after three sweeps, a little short of its fixed point.
    tolerance = 1e-5 if alpha is None else 1e-2
    for part, expected in zip(
        objective.split(objective(theta).gradient),
        objective.split(np.array(numerical)),
        strict=True,
    ):
        assert np.linalg.norm(part - expected) <= tolerance * (np.linalg.norm(expected) + 1)


def test_a_free_shared_spline_reaches_one_minimum_from_inputs_a_bit_apart():
    start = rough_model(noise_in_data=True, alpha=np.ones(3), side_width=0.002)
    first, second = (fit(start, data, Fixed(), FULL) for data in (X, np.nextafter(X, 9)))
    assert first.converged
    found = [assess(each.model, X) for each in (first, second)]
    assert np.abs(found[0].abundances - found[1].abundances).max() < found[0].error_bars.mean() / 20
    again = fit(first.model, X, Fixed(), FULL._replace(rounds=1))
    assert again.objective(again.objective.start).value - again.end.value < 0.5


def test_held_entries_stay_as_they_are():
    start = rough_model(alpha=np.array([1, 2.0, 3]), side_width=0.002)
    held = Fixed(noise=True, alpha=True, endmembers=np.tanh(PURE[:1]))
    found = fit(start, X, held).model
    assert_allclose(found.mix(np.eye(3))[0], np.tanh(PURE[0]))
    assert_allclose([*found.variance, *found.alpha], [*start.variance, *start.alpha])
    assert not found.curves.straight
