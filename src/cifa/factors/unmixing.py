"""Pure grey matter from the curves of cortex, cerebellum and white matter.

The cortex is a sheet with white matter on one side and fluid on the other. Whatever its thickness
and the scanner's resolution, a voxel on its ridge is therefore

    share * grey + (1 - share) * white / 2.

The share follows from the curve's shape, since cortex and cerebellum differ in flow and binding,
which change the shape, but not in K1/k2, which would change only the height.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cifa.core.frames import Frames
from cifa.core.tracers import Tracer
from cifa.factors.phases import BolusPhases
from cifa.kinetics.bridge import bridge

# Measured on six people's blurred segmentations: the shares in the cerebellum's curve,
_CEREBELLUM_GREY, _CEREBELLUM_WHITE = 0.84, 0.045
# and how ridges drift towards white matter as its delivery rises over that share of grey matter's.
# They drift twice as far, but allowing for all of it overcorrects.
_DRIFT, _USUAL_CONTRAST = 0.1, 0.48
# The cerebellum's k3/k4 hardly shows in a ratio of curves, so any usual value serves.
_SLOW_NONSPECIFIC = 0.5
# The cerebellum's k2 is about twice its rate of washout in this span, as plasma still feeds it.
_WASHOUT_S, _K2_PER_WASHOUT = (480.0, 1200.0), 2.0
_SLOWEST_WASHOUT = 0.01  # per minute
# How far k2 may lie from that, k4 from the tracer's theta, and the cortex's flow from the
# cerebellum's, as standard deviations of their logarithms; and the model's relative error.
_LEEWAY, _MODEL_ERROR = (0.2, 0.4, 0.4), 0.03
_PLAUSIBLE_SHARE, _MOST_MISFIT = (0.25, 1.15), 0.05
_LEAST_GAP_S = 60.0
_MOST_STEPS, _LONGEST_STEP, _NUDGE = 30, 0.5, 1e-5


@dataclass(frozen=True, eq=False)
class Unmixed:
    """Curves are in the image's unit. A first axis holds the result, then that with new noise."""

    grey: np.ndarray  # (1 + draws, frames): the cortex without white matter and fluid
    reference: np.ndarray  # the same for the cerebellum
    binding: np.ndarray  # (1 + draws,): the ratio of their distribution volumes, less 1
    bound: np.ndarray  # (frames,): what a binding of 1 adds to the ridges' curve
    share: float  # of grey matter in the ridges
    flow: float  # the cortex's over the cerebellum's
    misfit: float  # the root mean square residual, as a share of the activity

    @property
    def fault(self) -> str:
        """Why the fit cannot be trusted, as the end of a sentence, or nothing."""
        if _PLAUSIBLE_SHARE[0] <= self.share <= _PLAUSIBLE_SHARE[1] and self.misfit <= _MOST_MISFIT:
            return ""
        return (
            f"takes the cortex's ridges to be {self.share:.0%} grey matter, and misses their curve "
            f"by {self.misfit:.0%}. Look for motion, and check the tracer's name."
        )


def suits(tracer: Tracer) -> bool:
    """Whether `tracer` binds in the cortex, and its preset has the theta that steadies the fit."""
    return tracer.target == "cortex" and tracer.theta is not None


def unmix(
    cortex: np.ndarray,
    cerebellum: np.ndarray,
    white: np.ndarray,
    white_side: float,
    frames: Frames,
    theta: float,
) -> Unmixed:
    """Fit the ridges' curve `cortex` as diluted grey matter with its own flow and binding.

    It, `cerebellum` and `white` are (1 + draws, frames): as measured, then with new noise.
    `white_side` is white matter's share of what is not grey in the ridges. `theta` is per minute.
    """
    whole, (cortex, cerebellum, white) = _unbroken(frames, np.array([cortex, cerebellum, white]))
    measured = np.isin(whole.start, frames.start)
    reference = (cerebellum - _CEREBELLUM_WHITE * white) / _CEREBELLUM_GREY
    phases = BolusPhases.of(reference[0], whole)
    usual = np.array([_K2_PER_WASHOUT * _washout(reference[0], phases), theta, 1, 1])
    used = phases.settled & measured  # what fills a gap serves only the integrals
    root = np.sqrt(whole.weights(cortex[0])) * used
    root /= _MODEL_ERROR * np.sqrt(np.mean((root * cortex[0])[used] ** 2))

    def tissues(x: np.ndarray, draws: slice) -> tuple[np.ndarray, np.ndarray]:
        """Grey matter and what lies around it. A row of x is four logarithms and the share."""
        grey = _with_kinetics(reference[draws], whole, usual * np.exp(x[:, :4]))
        contrast = white[draws] @ phases.delivery / (grey @ phases.delivery)
        return grey, (white_side + _DRIFT * (contrast[:, None] - _USUAL_CONTRAST)) * white[draws]

    def residuals(x: np.ndarray, draws: slice = slice(1)) -> np.ndarray:
        grey, around = tissues(x, draws)
        left = (around + x[:, 4:] * (grey - around) - cortex[draws]) * root
        return np.hstack([left, x[:, :3] / _LEEWAY])

    best, solver = _least_squares(residuals, np.array([0, 0, 0, 0, 0.5]))
    # Redrawn noise moves a sound fit so little that one linear step follows it.
    left = residuals(np.tile(best, (len(cortex), 1)), slice(None))
    x = best - ((left - left[0]) @ solver.T).clip(-_LONGEST_STEP, _LONGEST_STEP)
    around, (_, _, flow, volume) = tissues(x, slice(None))[1], np.exp(best[:4])
    # Binding near 0 has the shape of a little binding.
    volumes = np.array([1, max(volume, 1.01)])
    rates = np.column_stack([np.tile(usual[:3] * np.exp(best[:3]), (2, 1)), volumes])
    without, with_binding = _with_kinetics(reference[:1], whole, rates)
    return Unmixed(
        grey=(around + (cortex - around) / x[:, 4:])[:, measured],
        reference=reference[:, measured],
        binding=np.expm1(x[:, 3]),
        bound=(best[4] * (with_binding - without) / (volumes[1] - 1))[measured],
        share=float(best[4]),
        flow=float(flow),
        misfit=_MODEL_ERROR * float(np.sqrt(np.mean(left[0, :-3][used] ** 2))),
    )


def _unbroken(frames: Frames, curves: np.ndarray) -> tuple[Frames, np.ndarray]:
    """Frames without a gap, and the (..., frames) curves over them."""
    if bridged := bridge(frames):
        frames, curves = bridged[0], curves @ bridged[1]
    gaps = np.flatnonzero(frames.start[1:] - frames.end[:-1] > _LEAST_GAP_S)
    if not len(gaps):
        return frames, curves
    # Across an early gap, a straight line would lie above the washout, and pass for less binding.
    edges = np.linspace(frames.end[gaps], frames.start[gaps + 1], 5).T
    added = Frames(edges[:, :-1].ravel(), np.diff(edges).ravel())
    known, wanted = (np.log(one.mid.clip(1)) for one in (frames, added))
    shares = np.array([np.interp(wanted, known, row) for row in np.eye(len(frames))])
    filled = np.exp(np.log(curves.clip(1e-3 * np.abs(curves).max())) @ shares)
    order = np.argsort(start := np.r_[frames.start, added.start])
    whole = Frames(start[order], np.r_[frames.duration, added.duration][order])
    return whole, np.concatenate([curves, filled], axis=-1)[..., order]


def _least_squares(
    residuals: Callable[[np.ndarray], np.ndarray], x: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The best x by Gauss-Newton steps, and the matrix that turns residuals into such a step."""
    nudges = _NUDGE * np.eye(len(x) + 1, len(x), k=-1)
    for _ in range(_MOST_STEPS):
        left = residuals(x + nudges)
        solver = np.linalg.pinv((left[1:] - left[0]).T / _NUDGE)
        step = solver @ left[0]
        x = x - step / max(1, (longest := np.abs(step).max()) / _LONGEST_STEP)
        if longest < _NUDGE:
            break
    return x, solver


def _washout(curve: np.ndarray, phases: BolusPhases) -> float:
    """The share that the curve falls by in a minute."""
    logs = np.log(curve.clip(1e-3 * np.abs(curve).max()))
    ends = np.linspace(*_WASHOUT_S) + phases.arrival_s
    slope = np.polyfit(ends / 60, np.interp(ends, phases.frames.mid, logs), 1)[0]
    return max(-float(slope), _SLOWEST_WASHOUT)


def _with_kinetics(reference: np.ndarray, frames: Frames, rates: np.ndarray) -> np.ndarray:
    """(n, frames): grey matter with the cerebellum's K1/k2, from the cerebellum's curves.

    Both have two tissue compartments. Each of the n rows of `rates` holds the cerebellum's k2 and
    k4, per minute, and the multiples of its K1 and of its distribution volume.
    """
    same, once = np.eye(len(frames)), frames.accumulator
    (k2, k4, flow, volume), twice = rates.T[..., None, None], once @ once

    def equation(k2: np.ndarray, k34: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A and B in A tissue = K1/k2 B integral(plasma), for k34 = k3 + k4."""
        return same + (k2 + k34) * once + k2 * k4 * twice, k2 * (same + k34 * once)

    k34 = (1 + _SLOW_NONSPECIFIC) * k4
    (a, b), (own_a, own_b) = equation(k2, k34), equation(flow * k2, volume * k34)
    return np.linalg.solve(own_a @ b, own_b @ (a @ reference[..., None]))[..., 0]
