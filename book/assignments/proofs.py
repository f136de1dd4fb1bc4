# %% [markdown]
# # Assignment: the proofs
#
# Each task computes one step of a proof. Checks give 14 of the 20 marks.
#
# Set `SEED` to the number from your teacher. Complete each function, run its check, and hand in the notebook. Rows are samples.

# %%
SEED = 0

# %%
import numpy as np
from scipy.stats import norm

from cnae_book.course.marks import Marks

marks, rng = Marks(), np.random.default_rng(SEED)
A, wide = rng.standard_normal((6, 4)), rng.standard_normal((4, 3))
S = rng.dirichlet(np.ones(3), 200)
curves, channels, bound = float(rng.integers(10, 1000)), int(rng.integers(3, 10)), rng.uniform(1, 5)
y = rng.standard_normal(2000)

# %% [markdown]
# ## Task 1: the matrix of Theorem 2 (3 marks)
#
# A matrix $A$ mixes $K$ sources into $M$ channels, and $h_m$ is a curve on channel $m$. Let $\phi = \sum_m h_m((As)_m)$, with $s_K = 1 - s_1 - \dots - s_{K-1}$.
# Return the matrix $G$ that maps the $h_m''$ to the derivatives $\partial^2 \phi / \partial s_i \partial s_j$, with a row for each $i \le j < K$, in any order.


# %%
def curvature_rows(A):
    # BEGIN SOLUTION
    B = A[:, :-1] - A[:, -1:]
    return np.array([B[:, i] * B[:, j] for i, j in zip(*np.triu_indices(B.shape[1]), strict=True)])
    # END SOLUTION


# %%
@marks.task("Task 1", 3)
def check():
    G, bends = np.asarray(curvature_rows(A)), np.arange(1.0, 7)
    assert G.shape == (6, 6), "With four sources and six channels, G is 6 by 6."

    def phi(free):
        return bends @ (A @ np.append(free, 1 - free.sum())) ** 2 / 2

    e = np.eye(3)
    second = [
        phi(e[i] + e[j]) - phi(e[i]) - phi(e[j]) + phi(0 * e[i])
        for i in range(3)
        for j in range(i, 3)
    ]
    assert np.allclose(np.sort(G @ bends), np.sort(second)), "G must give the second derivatives."
    return np.linalg.svd(G, compute_uv=False)[-1]


# %% [markdown]
# ## Task 2: a false solution, as in Theorem 3 (5 marks)
#
# With four channels and three sources, find parabolas $h_m(y) = a_m y^2 + b_m y + c_m$ whose sum is one on the whole simplex, and with $\|a\| = 1$. Return $a$, $b$ and $c$. They need not be monotone.


# %%
def parabolas(A):
    # BEGIN SOLUTION
    a = np.linalg.svd(curvature_rows(A)).Vh[-1]
    # The sum of the squares is now affine in s, so linear terms can put it right at the corners.
    b = np.linalg.lstsq(A.T, 1 - a @ A**2)[0]
    return a, b, np.zeros(len(A))
    # END SOLUTION


# %%
@marks.task("Task 2", 5)
def check():
    (a, b, c), Y = parabolas(wide), S @ wide.T
    assert np.isclose(np.linalg.norm(a), 1), "The vector a must have unit length."
    assert np.allclose((a * Y**2 + b * Y + c).sum(axis=1), 1), "The sum must be one everywhere."
    return np.abs(a).min()


# %% [markdown]
# ## Task 3: how many samples? (3 marks)
#
# Each of $M$ channels takes one of $d$ curves, and each sample's loss lies in $[0, C]$. For one choice of curves, the true mean exceeds the mean of $N$ samples by $\epsilon$ with probability at most $\exp(-2 N \epsilon^2 / C^2)$ (Hoeffding's inequality).
# Return the least $N$ for which the union bound over all choices is at most $\delta$.


# %%
def samples_needed(d, M, C, epsilon, delta):
    # BEGIN SOLUTION
    return int(np.ceil(C**2 * (M * np.log(d) - np.log(delta)) / (2 * epsilon**2)))
    # END SOLUTION


# %%
@marks.task("Task 3", 3)
def check():
    N = samples_needed(curves, channels, bound, 0.1, 0.05)
    before, at = curves**channels * np.exp(-0.02 * np.array([N - 1, N]) / bound**2)
    assert int(N) == N, "N must be a whole number."
    assert at <= 0.05, "That is too few. Did you count the choices for all the channels together?"
    assert before > 0.05, "Fewer would do."
    return N


# %% [markdown]
# ## Task 4: gaussianization (3 marks)
#
# Szabó et al. undo a curve by making its channel Gaussian. Map the $r$-th smallest of $T$ distinct values to the standard normal quantile at $r / (T + 1)$.


# %%
def gaussianized(x):
    # BEGIN SOLUTION
    return norm.ppf((np.argsort(np.argsort(x)) + 1) / (len(x) + 1))
    # END SOLUTION


# %%
@marks.task("Task 4", 3)
def check():
    found = gaussianized(np.exp(y))
    assert np.allclose(found, gaussianized(y**3)), "No increasing curve may change the result."
    assert np.allclose(norm.cdf(found[np.argsort(y)]) * 2001, np.arange(1, 2001)), (
        "The quantiles are wrong."
    )
    return np.sqrt(np.mean((found - y) ** 2))


# %% [markdown]
# ## Task 5: a proof (6 marks, from your teacher)
#
# Prove that if $G$ has rank $M$, then twice differentiable curves with a constant sum on the simplex are affine on their channels' ranges.
# Then show that if one $A$ gives rank $M$, almost every $A$ of that size does.
#
# BEGIN ANSWER
# **Model answer.** Let $b_{mi} = A_{mi} - A_{mK}$. In terms of the free sources $s_1, \dots, s_{K-1}$, channel $m$ is $y_m = A_{mK} + \sum_{i<K} b_{mi} s_i$.
# The interior of the simplex is an open set in these coordinates, and $\phi$ is constant on it, so every derivative of $\phi$ is zero there. By the chain rule,
#
# $$
# 0 = \frac{\partial^2 \phi}{\partial s_i \partial s_j} = \sum_m b_{mi} b_{mj} \, h_m''(y_m), \qquad i \le j < K .
# $$
#
# These equations say that $G v = 0$, where $v_m = h_m''(y_m)$. The matrix $G$ has $M$ columns and rank $M$, so $v = 0$ at every interior point.
#
# No column of $G$ is zero, so no $y_m$ is constant. As $s$ moves over the interior, which is convex, $y_m$ therefore covers an open interval: its whole range except the two ends.
# On that interval $h_m'' = 0$, so $h_m$ is affine there, and by continuity at the ends too.
#
# Now suppose that $G$ has rank $M$ for one matrix $A_0$. Then some $M$ rows of $G$ have a determinant $p(A)$ that is not zero at $A_0$.
# Each entry of $G$ is a polynomial in the entries of $A$, so $p$ is a polynomial too, and it is not the zero polynomial.
# The zeros of such a polynomial have Lebesgue measure zero. Everywhere else $p(A) \ne 0$, and $G$ has rank $M$.
#
# | For | Marks |
# |---|---|
# | Eliminates $s_K$, and notes that the derivatives of $\phi$ vanish on the interior | 1 |
# | Uses the chain rule to obtain $G v = 0$ | 1 |
# | Concludes from the rank that $v = 0$ at every interior point | 1 |
# | Passes from points of the simplex to each channel's whole range | 1 |
# | Identifies a minor of $G$ as a polynomial in $A$ that is not zero at $A_0$ | 1 |
# | States that the zeros of a nonzero polynomial have measure zero. No proof of this is needed | 1 |
# END ANSWER

# %%
marks
