# %% [markdown]
# # Findings
#
# Two papers claim that hidden sources can be recovered after mixing, even if an unknown curve distorts each measured channel. Do the claims hold?
# **The theory of both holds, after small repairs. Their simulations mostly reproduce. We could not reproduce the first paper's gains on real data.**
# Its model does help on other measurements, such as those of monitors.

# %% tags=["remove-cell"]
import matplotlib.pyplot as plt

from cnae_book import collected, scorecard, verdicts
from cnae_book.collected import AUTHORS, OURS, PAPER
from cnae_book.experiments import pnl_isa
from cnae_book.experiments.regressions import RIVALS
from cnae_book.figures.findings import printed_against_here
from cnae_book.figures.instruments import monitors_at_a_glance
from cnae_book.figures.style import use_style
from cnae_book.figures.tables import quote
from cnae_book.instruments import MONITORS
from cnae_book.stored import load
from cnae_book.verdicts import AS_CODED, AS_DESCRIBED, AS_INFERRED, NOT_REPRODUCED, decimal

use_style()
found = {e.result: e.finding for paper in scorecard.PAPERS for e in scorecard.entries(paper)}


def verdicts_of(*words):
    return [f.verdict for result, f in found.items() if all(word in result for word in words)]


assert set(verdicts_of("Table 1: CNAE's dist, N")) == {AS_CODED}, "Claim 3 needs the demo settings."
assert all(e.finding.trials.mean() > 2 * e.printed for e in scorecard.by_snr("power")), (
    "With the paper's formula for the SNR, the errors are several times the printed ones."
)
assert verdicts_of("CNAE's dist", "dB").count(AS_INFERRED) > 2, "Most of its distances come back."
assert verdicts_of("lead over MVES") == [NOT_REPRODUCED], "Claim 5 fails on Moffett Field."
assert AS_DESCRIBED not in verdicts_of("over PCA"), "Claim 5 fails against PCA."
assert set(verdicts_of("Table", "Amari")) == {AS_DESCRIBED, verdicts.NOT_COMPARABLE}, (
    "Every comparable error of Szabó et al. reproduces."
)
assert verdicts_of("exponent").count(AS_DESCRIBED) == 5, "The law holds on five larger problems."

tally = scorecard.tally()
reproduced = tally.loc[[AS_DESCRIBED, AS_CODED, AS_INFERRED]].sum()
small = collected.noise_free_trials().query("instance == 'demo' and n == 5000")
dist = small.groupby("method")["dist_uncentred"].mean()
water = collected.moffett_trials().groupby("method")["water"].mean()
amari = load("isa_accuracy").query("n == 100_000 and shapes == 'letters'")
amari = amari.pivot_table("amari_percent", "groups", "method")
counted = load("isa_dimension")
steps = load("engines").query("task == 'step'").eval("ratio = torch_seconds / pieces_seconds")
blind = load("scenes").pivot_table("rmse", "method", "scene")
known = load("calibration").query("task == 'predict' and mixtures == 3")
known = known.pivot_table("rmse", "method", "data", aggfunc="median")
regressions = known.loc[list(RIVALS)].min()
assert known["tissue"]["Calibrator"] > regressions["tissue"], "Calibrator loses on the tissues."
lights = load("instruments").loc[lambda trials: trials["data"].isin(MONITORS)]
lights = lights.pivot_table("rmse", "data", "method", aggfunc="median").median()
speech = load("speech").query("voices == 'recorded' and saturate and channels == 4 and bits == 16")
speech = speech.groupby("method")["si_sdr"].mean()

numbers = {
    "voices": speech[pnl_isa.OURS],
    "voices_linear": speech["FastICA"],
    "monitors": lights[OURS],
    "monitors_linear": lights["no curve"],
    "monitors_power": lights["power law"],
    "authors": dist[AUTHORS],
    "paper": dist[PAPER],
    "ours": dist[OURS],
    "splines": dist["SplineLinearizer"],
    "spline_seconds": load("speed")["spline_seconds"].median(),
    "printed": collected.printed_value("Lyu-Fu 1", "CNAE", 5000, "dist"),
    "ten": amari.loc[10, pnl_isa.PAPER],
    "ten_printed": collected.printed_value("Szabo 2", "PNL-ISA", 10, "amari_percent"),
    "two": amari.loc[2, pnl_isa.PAPER],
    "two_refined": amari.loc[2, pnl_isa.OURS],
    "engine": steps.groupby(["problem", "method"])["ratio"].median().min(),
    "tissue": blind["tissue"]["Unmixer"],
    "tissue_rival": blind["tissue"][["neither", "textbook"]].min(),
    "powders": known["powders"]["Calibrator"],
    "powders_rival": regressions["powders"],
}
texts = {name: decimal(value) for name, value in numbers.items()} | {
    "water": f"{water[PAPER]:.0%}",
    "water_linear": f"{water['MVES']:.0%}",
    "counted": f"{(counted['D'] == counted['D_found']).sum()} of {len(counted)}",
    "lyu_fu": f"{reproduced.iloc[0]} of {tally.sum().iloc[0]}",
    "szabo": f"{reproduced.iloc[1]} of {tally.sum().iloc[1]}",
}
quote({f"found_{name}": text for name, text in texts.items()})

# %% [markdown]
# ## Lyu and Fu (2021)
#
# *Identifiability-Guaranteed Simplex-Structured Post-Nonlinear Mixture Learning via Autoencoder* {cite:p}`lyu2021`.
# The sources are proportions, such as the materials in a pixel. The paper's method, a constrained autoencoder called **CNAE**, learns to correct each channel so that the channels sum to one.
#
# 1. *That constraint undoes the curves, unless there are too many channels for the sources* (Theorems 2 and 3). **Holds.** [We check both proofs](identifiability.ipynb), and one formula needs an extra offset.
# 2. *A finite sample is enough* (Theorems 4 to 6). **Holds after repairs,** but [the bounds are too loose](sample_complexity.ipynb) to say anything at a practical sample size.
# 3. *Without noise, CNAE recovers the sources almost exactly.* **Reproduces with the settings and the mixing matrix of the authors' demo code.** On a scale from 0 (exact) to 1, [its error](noise_free.ipynb) is then {glue:text}`found_authors`, where the paper prints {glue:text}`found_printed`. With the settings in the paper's text it is {glue:text}`found_paper`.
# 4. *CNAE tolerates noise.* **Partly reproduces.** With the paper's definition of the noise level, our errors are several times the printed ones. With [another definition](noise.ipynb), which we inferred, one of the two error measures mostly matches.
# 5. *CNAE beats linear methods on real data.* **We could not reproduce it.** In [an image of a lake](moffett.ipynb), which should be all water, CNAE finds {glue:text}`found_water` water and linear unmixing {glue:text}`found_water_linear`. We infer that a stalled solver may explain the paper's low linear score. In [clustering photographs](coil.ipynb), we detect no gain over principal component analysis.
#
# ## Szabó, Póczos, Szirtes and Lőrincz (2007)
#
# *Post Nonlinear Independent Subspace Analysis* {cite:p}`szabo2007`.
# The sources form independent groups. The paper's algorithm makes each channel Gaussian, and then separates the groups linearly.
#
# 1. *Independence undoes the curves, and identifies the groups* (Theorem 1). **Holds with one more assumption:** [no group may split into independent parts](isa_theory.ipynb).
# 2. *The algorithm separates the groups.* **Reproduces.** For ten groups, [its error](isa_experiments.ipynb#tables-1-and-2) is {glue:text}`found_ten`%, against a printed {glue:text}`found_ten_printed`%.
# 3. *The error falls as a power of the number of samples.* **Reproduces with many sources.** With four groups or fewer [it falls slowly or not at all](isa_experiments.ipynb#error-against-the-number-of-samples), and the paper expects trouble there.
# 4. *The number of sources can be read from the data.* **Reproduces,** in [{glue:text}`found_counted` runs](isa_experiments.ipynb#how-many-sources-are-there).
#
# ## Printed against measured
#
# {numref}`fig-findings` plots the papers' numbers against ours. The [scorecard](scorecard.ipynb) judges them one by one: {glue:text}`found_lyu_fu` results of Lyu and Fu reproduce in some form, and {glue:text}`found_szabo` of Szabó et al.

# %% mystnb={"figure": {"caption": "Printed results, including baselines, against our mean with its 95% interval. Points in the grey band agree. A lead is CNAE's score minus a baseline's. CNAE uses the authors' best settings and their definition of noise.", "name": "fig-findings"}, "image": {"alt": "Two scatter plots. The noise-free errors and those of Szabó et al. lie mostly on the diagonal, the errors with noise lie above it, and the real-data scores are scattered."}} tags=["remove-input"]
errors = {
    "Lyu and Fu, without noise": scorecard.without_noise(),
    "Lyu and Fu, with noise": scorecard.by_snr("power"),
    "Szabó et al.": scorecard.isa_errors(),
}
scores = {"water in the lake": scorecard.moffett(), "clustering photographs": scorecard.coil()}
printed_against_here(errors, scores)
plt.show()

# %% [markdown]
# ## The model on real instruments
#
# A monitor's light is a curve of its drive value, and the light of its three primaries adds. That is the first paper's model.
# On [five measured monitors](instruments.ipynb), CNAE with our defaults finds the curves unaided, and lowers the error in each primary's light from {glue:text}`found_monitors_linear` to {glue:text}`found_monitors`.
# The textbook curve of displays, which must be known beforehand, gives {glue:text}`found_monitors_power`. Our defaults were improved with these monitors in view.

# %% mystnb={"figure": {"caption": "Left: the green primary of one monitor, as measured and as recovered without the measured colours. Right: each method's error on five monitors, where lower is better.", "name": "fig-findings-monitors"}, "image": {"alt": "A recovered curve follows the measured light, far from a straight line. Methods that learn curves have about a tenth of the error of a fit with no curve."}} tags=["remove-input"]
monitors_at_a_glance()
plt.show()
assert lights[OURS] < lights["no curve"] / 5, "Learning the curves removes most of the error."

# %% [markdown]
# ## What is ours
#
# - **[A better default for CNAE](trainer.ipynb)** starts from a least-squares solution, and lowers the noise-free error from {glue:text}`found_authors` to {glue:text}`found_ours`.
# - **[A faster trainer](pieces.ipynb)** computes the same gradients as PyTorch, at least {glue:text}`found_engine` times faster on one CPU thread.
# - **[SplineLinearizer](direct_solver.ipynb)** needs no network, and reaches an error of {glue:text}`found_splines` in {glue:text}`found_spline_seconds` seconds.
# - **[New theorems](theorems.ipynb)** remove the limit on the number of channels, and count the samples that are needed. Another shows that [noise can make two sources identifiable](two_sources.ipynb).
# - **[A refinement of the second algorithm](isa_theory.ipynb#refinement-by-maximum-likelihood)** lowers its error on two groups from {glue:text}`found_two`% to {glue:text}`found_two_refined`%. It separates [four real voices, mixed through simulated saturating microphones,](cocktail_party.ipynb) with a signal-to-distortion ratio of {glue:text}`found_voices` dB, where linear ICA reaches {glue:text}`found_voices_linear`.
# - **[Unmixer](your_data.ipynb)** unmixes real spectra, with error bars. On [mixed tissues](real_mixtures.ipynb) its proportions are off by {glue:text}`found_tissue`, against {glue:text}`found_tissue_rival` for the best linear method that we ran.
# - **[Calibrator](calibration.ipynb)** learns true proportions from a few known mixtures. On powders they are off by {glue:text}`found_powders`, against {glue:text}`found_powders_rival` for the best standard regression. With so few known mixtures, a regression tuned on the test samples is as good or better on our five other data sets. It also [calibrates a sensor array](sensor_array.ipynb) from a few standards and many unlabelled readings, so far only on simulated sensors and on monitors.
#
# Unmixer and Calibrator were developed on those data, so these tests are not independent.
#
# ## When not to use these methods
#
# - **Few sources, few samples or much noise.** Without known compositions, a separate curve on each channel needs at least three sources, and hundreds of samples or more with little noise.
# - **Noisy data, with CNAE or SplineLinearizer.** Our version of [a later method of Lyu and Fu](successors.ipynb) beats both at 30 and 40 dB, and Unmixer beats all three.
# - **Another kind of nonlinearity.** A curve on each channel cannot undo bilinear mixing, which multiplies two materials' spectra. On our airborne images, curves did not beat linear unmixing.
# - **Nearly identical materials, or one that is never absent.** The spectra alone then do not fix the proportions, and in the second case [there may be no warning](trust.ipynb). Measure some known mixtures, and use Calibrator.
