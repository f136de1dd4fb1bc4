# %% [markdown]
# # Assignment: the idea, and the code
#
# Read *The model, and a first recovery* and *CNAE on one page* first. Checks give 16 of the 20 marks.
#
# Set `SEED` to the number from your teacher. Complete each function, run its check, and hand in the notebook. Rows are samples.

# %%
SEED = 0

# %%
import numpy as np

from cnae_book.course.marks import Marks
from cnae_lib.datasets import make_mixture
from cnae_lib.metrics import subspace_distance

marks, data = Marks(), make_mixture(500, random_state=SEED)
rng = np.random.default_rng([SEED, 1])
multipliers, rho = rng.standard_normal(500), rng.uniform(10, 100)
C, d = rng.standard_normal((3, 8)), rng.standard_normal(3)

# %% [markdown]
# ## Task 1: a solution exists (4 marks)
#
# The sources $s$ sum to one. Given a square matrix $A$ and the mixtures $y = As$, find factors $\tau_m$ for which the outputs $f_m = \tau_m y_m$ also sum to one. Return the outputs.


# %%
def ideal_outputs(A, Y):
    # BEGIN SOLUTION
    return Y * np.linalg.solve(A.T, np.ones(len(A)))
    # END SOLUTION


# %%
@marks.task("Task 1", 4)
def check():
    Y = data.S @ data.A.T
    F = ideal_outputs(data.A, Y)
    assert np.allclose(F.sum(axis=1), 1), "The outputs must sum to one at every sample."
    assert np.allclose(F * Y[0], Y * F[0]), "Each output must be a multiple of its own channel."
    return F[0, 0] / Y[0, 0]


# %% [markdown]
# ## Task 2: the augmented Lagrangian (4 marks)
#
# Return the sample mean of $\|\hat x - x\|^2 + \lambda c + \frac\rho2 c^2$. Here $\hat x$ is `rebuilt`, $\lambda$ is the sample's multiplier, and the violation $c$ is the sum of its `code`, minus one.


# %%
def lagrangian(X, code, rebuilt, multipliers, rho):
    # BEGIN SOLUTION
    c = code.sum(axis=1) - 1
    return np.mean(np.sum((rebuilt - X) ** 2, axis=1) + multipliers * c + rho / 2 * c**2)
    # END SOLUTION


# %%
@marks.task("Task 2", 4)
def check():
    X, feasible, none = data.X, data.S, 0 * multipliers
    assert np.isclose(lagrangian(X, feasible, X + 2, multipliers, rho), 12), (
        "With no violation, only the squared error is left. Sum it over the channels."
    )
    code = feasible * (1 + multipliers)[:, None]
    assert np.isclose(lagrangian(X, code, X, none, rho), rho / 2 * np.mean(multipliers**2)), (
        "The penalty is wrong."
    )
    assert np.isclose(lagrangian(X, code, X, multipliers, 0), np.mean(multipliers**2)), (
        "Each multiplier must weigh its own sample's violation."
    )
    return lagrangian(X, X, 0 * X, multipliers, rho)


# %% [markdown]
# ## Task 3: the multiplier method (4 marks)
#
# Minimise $\|\theta\|^2$ subject to $c = C\theta - d = 0$. Start from $\lambda = 0$. In each update, minimise $\|\theta\|^2 + \lambda^\top c + \frac\rho2 \|c\|^2$ exactly, and then add $\rho c$ to $\lambda$. Return the last $\theta$.


# %%
def multiplier_method(C, d, rho, updates):
    # BEGIN SOLUTION
    multipliers = np.zeros(len(d))
    for _ in range(updates):
        theta = np.linalg.solve(
            2 * np.eye(C.shape[1]) + rho * C.T @ C, C.T @ (rho * d - multipliers)
        )
        multipliers = multipliers + rho * (C @ theta - d)
    return theta
    # END SOLUTION


# %%
@marks.task("Task 3", 4)
def check():
    first, second, last = (multiplier_method(C, d, 3.0, updates) for updates in (1, 2, 5000))
    assert np.allclose(2 * first + 3 * C.T @ (C @ first - d), 0), (
        "After one update, theta must minimise the loss plus the penalty."
    )
    assert np.allclose(2 * second + 3 * C.T @ (C @ (first + second) - 2 * d), 0), (
        "The second theta is wrong. Check the update of the multipliers."
    )
    assert np.allclose(last, np.linalg.pinv(C) @ d), "The updates must reach the exact solution."
    return np.linalg.norm(C @ multiplier_method(C, d, 3.0, 3) - d)


# %% [markdown]
# ## Task 4: pass the stopping rule, and learn nothing (4 marks)
#
# The paper stops training once the mean of $c^2$ is below $10^{-5}$. Make a code by shifting each channel of $X$ and scaling all by one factor, so that $c$ has mean zero and mean square $10^{-6}$.


# %%
def shrunk(X):
    # BEGIN SOLUTION
    centred = X - X.mean(axis=0)
    return 1 / X.shape[1] + 1e-3 * centred / centred.sum(axis=1).std()
    # END SOLUTION


# %%
@marks.task("Task 4", 4)
def check():
    F = shrunk(data.X)
    c, factors = F.sum(axis=1) - 1, F.std(axis=0) / data.X.std(axis=0)
    assert abs(c.mean()) < 1e-9, "The mean violation must be zero."
    assert np.isclose(1e6 * np.mean(c**2), 1, atol=0.005), "Its mean square must be 1e-6."
    assert np.allclose(factors / factors[0], 1), "All channels must get the same factor."
    dist = subspace_distance(data.S, F)
    assert np.isclose(dist, subspace_distance(data.S, data.X)), "Shift and scale, but do not bend."
    return dist


# %% [markdown]
# ## Task 5: in words (4 marks, from your teacher)
#
# The code of Task 4 undoes none of the distortion. Why does the decoder not prevent this? Propose a stopping rule that this code cannot pass, and say what it would do on noisy data.
#
# BEGIN ANSWER
# **Model answer.** The code is an affine function of the data, $f(x) = t x + d$, with a small factor $t$. That function is invertible, so the decoder $q(f) = (f - d) / t$ rebuilds every sample exactly. The reconstruction error rules out only codes that lose information, and shrinking loses none. Meanwhile the violation is proportional to $t$, so a small enough $t$ passes any fixed threshold.
#
# A better rule divides by the scale of the code. Stop when the mean violation is near zero and the ratio
#
# $$
# \frac{\operatorname{Var}\big(\sum_m f_m\big)}{\sum_m \operatorname{Var}(f_m)}
# $$
#
# is below a tolerance. Shifts change neither variance, and the factor $t^2$ cancels. So the code of Task 4 has the same ratio as the data, while the outputs of Task 1 have a ratio of zero. The cell below confirms both.
#
# With noise, even the correct curves do not give a constant sum. Their ratio is positive and grows with the noise variance, so a small fixed tolerance may never be met. Training should then stop when the ratio no longer falls, or at a tolerance set from the known noise level.
#
# | For | Marks |
# |---|---|
# | Shrinking is invertible, so the decoder undoes it at no cost | 1 |
# | A rule that does not depend on the scale of the code. Fixing the code's variance is as good as the ratio | 1 |
# | An argument that the code of Task 4 fails that rule | 1 |
# | Noise puts a floor under the violation, and the rule must allow for it | 1 |


# %%
def ratio(F):
    return F.sum(axis=1).var() / F.var(axis=0).sum()


Y = data.S @ data.A.T
noise = Y.std(axis=0) * rng.standard_normal(Y.shape)
exact, low, high = (ratio(ideal_outputs(data.A, Y + size * noise)) for size in (0, 0.01, 0.1))
assert np.isclose(ratio(shrunk(data.X)), ratio(data.X)), "Shrinking leaves the ratio unchanged."
assert exact < 1e-20 < 1e-5 < low < high, "Only noise keeps the correct outputs' ratio above zero."
print(f"Data and Task 4: {ratio(data.X):.1e}. Task 1: {exact:.1e}, or {low:.1e} with 1% noise.")


# END ANSWER

# %%
marks
