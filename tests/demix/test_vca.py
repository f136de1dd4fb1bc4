import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cnae_lib.demix import vca


@given(st.integers(0, 2**32 - 1), st.integers(2, 7), st.floats(-9, 9))
def test_it_finds_the_pure_samples_in_any_units(seed, K, exponent):
    rng = np.random.default_rng(seed)
    S = rng.dirichlet(np.ones(K), 100)
    pure = rng.choice(100, K, replace=False)
    S[pure] = np.eye(K)
    X = (S @ rng.standard_normal((K, 10)) - 3) * 10**exponent
    assert sorted(vca(X, K, random_state=seed)) == sorted(pure)
