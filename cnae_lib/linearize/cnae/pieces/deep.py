"""Two or three hidden layers, whose kinks are found one by one in a sweep along x.

The flat vector holds w, b, W2, b2, W3, b3 and v. Row i of W2 holds the weights that leave unit i of
the first layer, and row k of W3 those that enter unit k of the third. Two layers are stored as
three, of which the first is the identity: one unit that is always on.
"""

import numpy as np
from numpy import ndarray

from cnae_lib._compiler import compiled
from cnae_lib.linearize.cnae.pieces.tables import (
    OFFSET,
    SLOPE,
    Shape,
    Work,
    add,
    dot,
    extremes,
    kink,
)


@compiled
def _layers(net: ndarray, shape: Shape) -> tuple[ndarray, ...]:
    """Return views of w, b, W2', b2, W3, b3 and v."""
    R = shape.width
    first = R if shape.depth == 3 else 1
    second = 2 * R + first * R
    third = second + R + R * R
    W2, W3 = net[2 * R : second].reshape(first, R), net[second + R : third].reshape(R, R)
    b2, b3, v = net[second : second + R], net[third : third + R], net[third + R : third + 2 * R]
    return net[:first], net[R : R + first], W2, b2, W3, b3, v


@compiled
def _feed(state: ndarray, row: ndarray, bias: ndarray, a: float, c: float, sign: float) -> None:
    """Add the output a x + c of one unit to the next layer's inputs, or take it away.

    A unit left with no active input gets exactly its bias, or rounding could turn it on.
    """
    slopes, intercepts, active_inputs, zero = state[0], state[1], state[2], row.dtype.type(0)
    for j in range(len(row)):
        weight, own_bias = sign * row[j], bias[j]
        slope, intercept = slopes[j] + a * weight, intercepts[j] + c * weight
        active = active_inputs[j] + (sign if weight != 0 else zero)
        slopes[j] = slope if active > 0 else zero
        intercepts[j] = intercept if active > 0 else own_bias
        active_inputs[j] = active


@compiled
def _masked_product(row: ndarray, on: ndarray, W: ndarray, active: ndarray, out: ndarray) -> None:
    """Set `out` to (on * row) @ W, from the active rows alone and eight at a time."""
    count, R = 0, len(row)
    for j in range(R):
        active[np.uint64(count)] = j
        count += on[j] > 0
    for k in range(R):
        out[k] = 0
    for i in range(0, count - 7, 8):
        j0, j1, j2, j3 = active[i], active[i + 1], active[i + 2], active[i + 3]
        j4, j5, j6, j7 = active[i + 4], active[i + 5], active[i + 6], active[i + 7]
        w0, w1, w2, w3 = row[j0], row[j1], row[j2], row[j3]
        w4, w5, w6, w7 = row[j4], row[j5], row[j6], row[j7]
        for k in range(R):
            half = w0 * W[j0, k] + w1 * W[j1, k] + w2 * W[j2, k] + w3 * W[j3, k]
            out[k] += half + w4 * W[j4, k] + w5 * W[j5, k] + w6 * W[j6, k] + w7 * W[j7, k]
    for i in range(count - count % 8, count):
        add(out, row[active[i]], W[active[i]])


@compiled
def _next_flip(state: ndarray, now: float, times: ndarray) -> tuple[float, np.int32]:
    """Return where a layer's next unit flips, from `now` on, and which unit that is."""
    slopes, intercepts, on, never = state[0], state[1], state[3], times.dtype.type(np.inf)
    for j in range(len(times)):
        a, c, active = slopes[j], intercepts[j], on[j] > 0
        root = kink(a, c, np.finfo(times.dtype).eps)
        due = root if (root > now) & (a != 0) else now
        ends_on = (a > 0) | ((a == 0) & (c > 0))
        times[j] = due if ends_on != active else never
    first, unit = extremes(times)[0], np.int32(0)
    for j in range(len(times)):
        unit = max(unit, np.int32(j if times[j] == first else 0))
    return first, unit


@compiled
def tabulate(net: ndarray, shape: Shape, low: float, high: float, work: Work, k: int) -> None:
    """Sweep from `low` to `high`. If the table fills up, its count is -1.

    Each layer's state is four rows: the slope and the intercept of each unit's input, the number
    of active units that feed it, and whether it is on.
    """
    R, one = shape.width, net.dtype.type(1)
    w, b, W2, b2, W3, b3, v = _layers(net, shape)
    state, times, product = work.scratch[:12].reshape(3, 4, R), work.scratch[12], work.scratch[13]
    outgoing, table, units = work.scratch[14:], work.tables[k], work.units[k, 0]
    for block in range(0, R, 8):  # The transpose, so that the weights leaving a unit lie together.
        for j in range(R):
            for i in range(block, min(block + 8, R)):
                outgoing[j, np.uint64(i)] = W3[np.uint64(i), j]
    state[:] = 0
    for j in range(R):
        state[1, 1, j], state[2, 1, j] = b2[j], b3[j]
    for i in range(len(w)):
        state[0, 0, i], state[0, 1, i] = w[i], b[i]

    flips = 0
    for layer in range(3):
        for i in range(R if layer else len(w)):
            a, c = state[layer, 0, i], state[layer, 1, i]
            if a * low + c > 0 or layer < 3 - shape.depth:
                state[layer, 3, i], units[flips] = 1, layer * R + i
                flips += 1
                if layer < 2:
                    row, bias = (outgoing[i], b3) if layer else (W2[i], b2)
                    _feed(state[layer + 1], row, bias, a, c, one)

    first = second = third = (net.dtype.type(np.inf), np.int32(0))
    now, layer, before = low, 3 - shape.depth, (net.dtype.type(0), net.dtype.type(0))
    work.counts[k, 0], work.counts[k, 1] = -1, flips
    for count in range(len(units) - flips - 8):
        slope, intercept = net[SLOPE], net[OFFSET]
        for j in range(R):
            slope += v[j] * state[2, 3, j] * state[2, 0, j]
            intercept += v[j] * state[2, 3, j] * state[2, 1, j]
        table[1, count], table[2, count] = slope - before[0], intercept - before[1]
        before = slope, intercept
        if layer == 0:
            first = _next_flip(state[0], now, times)
        if layer <= 1:
            second = _next_flip(state[1], now, times)
        third = _next_flip(state[2], now, times)
        # In a tie the later layer goes first, while its inputs are still those before the kink.
        layer = 2 if third[0] <= min(first[0], second[0]) else 1 if second[0] <= first[0] else 0
        now, unit = (first, second, third)[layer]
        i = int(unit)
        if not (now <= high and now < np.inf):
            work.counts[k, 0] = count + 1
            return
        table[0, count + 1], units[flips + count] = now, layer * R + i
        sign = -one if state[layer, 3, i] else one
        state[layer, 3, i] += sign
        a, c = state[layer, 0, i], state[layer, 1, i]
        if layer == 1:
            _feed(state[2], outgoing[i], b3, a, c, sign)
        elif layer == 0:
            _feed(state[1], W2[i], b2, a, c, sign)
            _masked_product(W2[i], state[1, 3], outgoing, work.units[k, 1], product)
            add(state[2, 0], sign * a, product)
            add(state[2, 1], sign * c, product)


@compiled
def differentiate(net: ndarray, shape: Shape, work: Work, k: int) -> None:
    """Replay the sweep with running sums. A unit gets their increase while it is on.

    a x + c is the second layer's input, and e the derivative of the output by that layer's output.
    U sums that output times g. D0 sums the gradient in the layer's input, and D1 that times x.
    """
    R, one, sums, gradient = shape.width, net.dtype.type(1), work.sums, work.gradient
    w, b, W2, b2, W3, b3, v = _layers(net, shape)
    dw, db, dW2, db2, dW3, db3, dv = _layers(gradient, shape)
    rows, count, before = work.scratch, work.counts[k, 0] - 1, work.counts[k, 1]
    rows[:9] = 0
    on, a, c, e, U, D0, D1 = rows[:3], rows[3], rows[4], rows[5], rows[6], rows[7], rows[8]
    gradient[:] = 0
    add(c, one, b2)
    T = net.dtype.type(0)
    # After the flips come all 3 R units once more, to turn off those that are still on.
    for flip in range(before + count + 3 * R + 1):
        if before <= flip <= before + count:
            # This piece holds the samples between its kink and the next.
            p = flip - before
            G0, G1 = sums[0, p] - sums[0, p + 1], sums[1, p] - sums[1, p + 1]
            T += G0
            for j in range(R):
                U[j] += on[1, j] * (a[j] * G1 + c[j] * G0)
            for j in range(R):
                D0[j] += on[1, j] * e[j] * G0
                D1[j] += on[1, j] * e[j] * G1
        closing = flip - before - count
        layer, i = divmod(work.units[k, 0, flip] if closing < 0 else closing, R)
        if layer == 3 or (closing >= 0 and not on[layer, i]):
            continue
        sign = -one if on[layer, i] else one
        on[layer, i] += sign
        if layer == 2:
            add(e, sign * v[i], W3[i])
            add(dW3[i], -sign, U)
            db3[i] -= sign * T
        elif layer == 0:
            add(a, sign * w[i], W2[i])
            add(c, sign * b[i], W2[i])
            for j in range(R):
                dW2[i, j] -= sign * (w[i] * D1[j] + b[i] * D0[j])
            if shape.depth == 3:
                dw[i] -= sign * dot(W2[i], D1)
                db[i] -= sign * dot(W2[i], D0)
    for i in range(R):
        dv[i], db2[i], weight = dot(W3[i], dW3[i]) + b3[i] * db3[i], D0[i], v[i]
        db3[i] *= weight
        for j in range(R):
            dW3[i, j] *= weight
