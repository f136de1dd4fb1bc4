# The slides of the 90-minute route. `show` names what to take from the built chapter: a figure, an
# equation or a theorem by its label, or the code cell that defines a function, as "def name".
# `symbols` introduces each symbol, in TeX, on the first slide that shows it with that meaning.
- title: The model
  chapter: first_recovery
  say: Sources that sum to one, mixed by a matrix.
  show: [eq-linear, fig-linear]
  symbols:
    K: the number of sources
    s_k: the proportion of source k
    A: the mixing matrix
    a_k: its column k, a pure spectrum
    y: the mixture
- title: A curve on each channel
  chapter: first_recovery
  say: The demo instance is the 3 × 3 problem of the authors' demonstration code.
  show: [eq-model, fig-model]
  symbols:
    M: the number of channels
    g_m: the unknown, invertible curve on channel m
    x: what we observe
- title: The idea
  chapter: first_recovery
  say: Learn a curve for each channel, so that the outputs sum to one.
  show: [eq-constraint]
  symbols:
    f_m: the learned curve, or encoder, of channel m
- title: The constrained neural autoencoder (CNAE)
  chapter: first_recovery
  show: [eq-cnae, fig-autoencoder]
  symbols:
    q: the decoder
    x_\ell: one sample
    N: the number of samples
    \mathbf 1: a vector of ones
- title: The curves come out straight
  chapter: first_recovery
  show: [fig-compositions]
- title: The cloud comes out flat
  chapter: first_recovery
  say: The minimum-volume enclosing simplex (MVES) then gives the sources.
  show: [fig-clouds]
- title: A question
  chapter: first_recovery
  say: What would happen without the decoder?
  playground: decoder=0
- title: The networks
  chapter: one_page
  show: [eq-page-network, def apply]
  symbols:
    \zeta: the ReLU activation, which sets negative numbers to zero
    w_1, w_2: the weights
    o_1, o_2: the biases
- title: The violation
  chapter: one_page
  show: [eq-page-violation, def violation]
  symbols:
    c_\ell: how far one sample's outputs are from summing to one
- title: The reconstruction error
  chapter: one_page
  show: [eq-page-error, def reconstruction]
  symbols:
    J_\ell: the decoder's squared error on one sample
- title: The augmented Lagrangian
  chapter: one_page
  show: [eq-page-lagrangian, def lagrangian]
  symbols:
    L: the augmented Lagrangian
    \lambda_\ell: one sample's Lagrange multiplier
    \rho: the weight of the penalty
- title: Minimise over the weights
  chapter: one_page
  show: [eq-page-descend, def descend]
  symbols:
    \theta: all weights and biases of the encoder and decoder
- title: Then update the multipliers
  chapter: one_page
  show: [eq-page-update, def train]
- title: What thirty lines learn
  chapter: one_page
  show: [fig-one-page]
- title: A question
  chapter: one_page
  say: What does a multiplier do that a penalty cannot?
  playground: multipliers=0
- title: A solution exists
  chapter: identifiability
  say: We call the encoder feasible if it is invertible and meets the constraint.
  show: [eq-feasible, lyu-fu-lemma-1]
  symbols:
    h_m: the encoder of channel m, applied after its unknown curve
    \phi: the sum of the outputs
    \tau_m: a weight for channel m
- title: Differentiate twice
  chapter: identifiability
  say: >-
    Eliminate the last source. A constant sum has zero second derivatives in the others.
    If \(G\) has rank \(M\), then \(G h'' = 0\) forces every \(h_m'' = 0\).
  show: [eq-hessian]
  symbols:
    b_{mi} = A_{mi} - A_{mK}: the rate at which channel m changes with source i
    G: the matrix of these equations, with a column for each channel
- title: Each channel varies in one direction
  chapter: identifiability
  say: Why can the curvatures of three channels not cancel?
  show: [fig-ridges]
- title: No other solution exists
  chapter: identifiability
  show: [lyu-fu-theorem-2]
  symbols:
    c_m, d_m: the slope and offset of a straight line
- title: How many channels are too many?
  chapter: identifiability
  show: [fig-rank]
  playground: channels=4
