"""The one-dimensional problem: how far to raise one's belief in acceptance, at a rising cost.

Staying is always a local optimum when the cost term is infinitely steep at zero, so the search
here looks only for the best *leap*. Whether that beats staying is decided afterwards.

Every call of the curve is compiled anew, which is why the search has only two of them.
"""

from collections.abc import Callable
from types import ModuleType
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._execution.chunks import varying_like
from prosf_jax._numerics import divide, with_slope
from prosf_jax._pytree import select

UtilityCurve = Callable[[Array], Array]
"""Utility as a function of the belief that the agent ends with."""

_NODES = 64
_WIDTH = 2.0  # Weighting functions bend within about this many logits of even odds.
_HORIZON = 1e5  # The search gives up this many logits into certainty.
_MOST_STEPS = 200


class Leap(NamedTuple):
    """The best local maximum beyond the start, or the start itself if there is none."""

    belief: Array
    converged: Array


class _Sample(NamedTuple):
    belief: Array
    utility: Array
    slope: Array


class _Cell(NamedTuple):
    """The interval that ends at this node, and the estimated height of its peak."""

    height: Array
    node: Array


class _Trial(NamedTuple):
    """The older and newer end of a bracket, the latest point tried in it, and the steps so far."""

    old: _Sample
    new: _Sample
    seen: _Sample
    steps: Array


def to_arcsinh(belief: Array | np.ndarray, xp: ModuleType = jnp) -> Array:
    """A scale that is even near even odds and logarithmic in the tails: an arcsinh."""
    size = xp.minimum(xp.abs(belief) / _WIDTH, 1e18)
    return xp.sign(belief) * xp.log(size + xp.sqrt(size * size + 1))


def from_arcsinh(position: Array | np.ndarray, xp: ModuleType = jnp) -> Array:
    return _WIDTH / 2 * (xp.exp(position) - xp.exp(-position))


def solve_scalar(linear: Callable[[Array], Array], right: Array) -> Array:
    """The x at which `linear(x)` is `right`, or 0 if it is flat, for `jax.lax.custom_root`."""
    return right * divide(1.0, linear(jnp.ones_like(right)))


def bisect(
    is_too_low: Callable[[Array], Array], low: Array, high: Array, steps: int | Array
) -> tuple[Array, Array]:
    """Halve each bracket this many times, around where `is_too_low` stops being true."""

    def halve(_: Array, bracket: tuple[Array, Array]) -> tuple[Array, Array]:
        low, high = bracket
        middle = (low + high) / 2
        return select(is_too_low(middle), (middle, high), (low, middle))

    return jax.lax.fori_loop(0, steps, halve, (low, high))


def leap(curve: UtilityCurve, start: Array, end: Array, peak: Array | None = None) -> Leap:
    """The highest peak of `curve` in (start, end], differentiated implicitly, for one agent.

    A peak moves so that its slope stays zero; an end of the interval moves with that end.
    Giving the `peak` skips the search.
    """

    def residual(belief: Array) -> Array:
        edge = jnp.where(belief >= end, end, start)
        _, slope = with_slope(curve, belief)
        return jnp.where((belief > start) & (belief < end), slope, belief - edge)

    def solve(_: UtilityCurve, guess: Array) -> tuple[Array, Array]:
        belief, converged = scan_for_peak(curve, start, end) if peak is None else (guess, True)
        return belief, jnp.asarray(converged, start.dtype)

    guess = start if peak is None else peak
    belief, converged = jax.lax.custom_root(residual, guess, solve, solve_scalar, has_aux=True)
    return Leap(belief, converged > 0)


def scan_for_peak(curve: UtilityCurve, start: Array, end: Array) -> Leap:
    """Scan for where the slope changes sign, and refine the two most promising places.

    Two, because strong distortion or a kink in the cost can make peaks of nearly equal height.
    """
    last = jnp.minimum(end, jnp.maximum(start, 0) + _HORIZON)
    # The slope at the start itself is masked, so the first node is just past it.
    first = start + 16 * jnp.finfo(start.dtype).eps * (1 + jnp.abs(start))
    low, high = to_arcsinh(start), to_arcsinh(last)

    def node(index: Array) -> Array:
        # Squaring crowds the nodes near the start, where short leaps are.
        belief = from_arcsinh(low + (high - low) * (index.astype(start.dtype) / _NODES) ** 2)
        return jnp.where(index == _NODES, last, jnp.clip(belief, first, last))

    def sample(belief: Array) -> _Sample:
        # The slope at the end counts as -inf, so a curve that rises all the way peaks there.
        utility, slope = with_slope(curve, belief)
        return _Sample(belief, utility, jnp.where(belief >= last, -jnp.inf, slope))

    def advance(index: Array, state: tuple[_Sample, _Cell, _Cell]) -> tuple[_Sample, _Cell, _Cell]:
        left, best, second = state
        right = sample(node(index))
        cell = _Cell(_height(left, right), index)
        second = select(cell.height > second.height, cell, second)
        second = select(cell.height > best.height, best, second)
        return right, select(cell.height > best.height, cell, best), second

    no_cell = _Cell(jnp.full_like(start, -jnp.inf), jnp.int32(0))
    before = _Sample(start, jnp.zeros_like(start), -jnp.ones_like(start))
    final, best, second = jax.lax.fori_loop(
        jnp.int32(0), jnp.int32(_NODES + 1), advance, varying_like((before, no_cell, no_cell), last)
    )
    nodes = jnp.stack([best.node, second.node])
    lefts = jnp.where(nodes > 0, jax.vmap(node)(nodes - 1), start)
    rights = jnp.where(nodes > 0, jax.vmap(node)(nodes), start)
    peaks, heights, settled = jax.vmap(lambda *ends: _refine(sample, *ends))(lefts, rights)
    peak = jnp.where((second.node > 0) & (heights[1] > heights[0]), peaks[1], peaks[0])
    cut_short = (peak >= last) & (last < end) & (peak > start)
    return Leap(peak, settled.all() & ~cut_short & ~jnp.isnan(final.utility))


def _height(left: _Sample, right: _Sample) -> Array:
    """The peak between two nodes if the slope were linear there; -inf if there is none."""
    width = right.belief - left.belief
    rise = width * divide(left.slope, left.slope - right.slope)
    lift = (left.slope * rise - right.slope * (width - rise)) / 4
    # After a sudden fall a linear slope is a poor guess, so the tangent bounds the height.
    ceiling = left.utility + left.slope * width
    height = jnp.clip((left.utility + right.utility) / 2 + lift, left.utility, ceiling)
    height = jnp.where(right.slope == -jnp.inf, ceiling, height)
    return jnp.where((left.slope > 0) & (right.slope <= 0) & (width > 0), height, -jnp.inf)


def _refine(
    sample: Callable[[Array], _Sample], start: Array, end: Array
) -> tuple[Array, Array, Array]:
    """The peak in a bracket, its height and whether it settled, by the Illinois method."""
    precision = 8 * jnp.finfo(start.dtype).eps

    def gap(belief: Array) -> Array:
        return precision * (1 + jnp.abs(belief))

    def bracket(state: _Trial) -> tuple[_Sample, _Sample, Array]:
        # A trial joins the bracket a step late, once it is stored. Within a step, the compiler may
        # work out its slope twice, and near the peak the two can differ in sign.
        old, new, seen, steps = state
        crossed = (steps <= 2) | ((seen.slope > 0) != (new.slope > 0))
        return select(crossed, new, old._replace(slope=old.slope / 2)), seen, steps

    def unfinished(state: _Trial) -> Array:
        old, new, steps = bracket(state)
        wide = jnp.abs(new.belief - old.belief) > 2 * gap(new.belief)
        return ((steps < 2) | (wide & (new.slope != 0))) & (steps < _MOST_STEPS)

    def step(state: _Trial) -> _Trial:
        old, new, steps = bracket(state)
        low, high = jnp.minimum(old.belief, new.belief), jnp.maximum(old.belief, new.belief)
        share = old.slope / (old.slope - new.slope)
        # At the end of the interval, look just inside. Bisecting now and then gets past kinks.
        trial = old.belief + share * (new.belief - old.belief)
        at_end = jnp.isinf(old.slope) | jnp.isinf(new.slope)
        trial = jnp.where((steps > 8) & (steps % 2 == 0), (low + high) / 2, trial)
        trial = jnp.clip(jnp.where(at_end, high, trial), low + gap(low), high - gap(high))
        seen = sample(jnp.where(steps == 0, start, jnp.where(steps == 1, end, trial)))
        return _Trial(old, new, seen, steps + 1)

    blank = _Sample(start, jnp.zeros_like(start), jnp.zeros_like(start))
    final = jax.lax.while_loop(
        unfinished, step, varying_like(_Trial(blank, blank, blank, jnp.int32(0)), end)
    )
    old, new, steps = bracket(final)
    # Past a sharp kink in the cost even a rounding error is dear; otherwise prefer the end.
    favour = jnp.where(jnp.isinf(old.slope), precision, -precision)
    peak = select(old.utility + favour > new.utility, old, new)
    return peak.belief, peak.utility, steps < _MOST_STEPS
