"""The phases of a bolus scan, timed from the tracer's arrival in the brain."""

from dataclasses import dataclass

import numpy as np

from cifa.core.frames import Frames

FIRST_PASS_S = 45.0
# Veins follow arteries by 5 to 10 s, which longer frames cannot show.
LONGEST_BOLUS_FRAME_S = 30.0

_ARRIVED = 0.05
_DELIVERY_S = 240.0
_RETENTION_S = 1200.0
# Late frames are noisy, so the retention counts them less, as if the isotope had this half-life.
_RETENTION_HALF_LIFE_S = 2400.0


@dataclass(frozen=True, eq=False)
class BolusPhases:
    """Each phase is a weight per frame: the seconds that the frame spends in it."""

    frames: Frames
    arrival_s: float

    @classmethod
    def of(cls, curve: np.ndarray, frames: Frames) -> "BolusPhases":
        """The arrival is when the brain's mean curve first reaches 5% of its peak."""
        highest = np.maximum.accumulate(np.r_[0.0, curve])
        level = _ARRIVED * highest[-1]
        after = max(int(np.searchsorted(highest, level)), 1)
        times, span = np.r_[min(frames.start[0], 0), frames.mid], slice(after - 1, after + 1)
        return cls(frames, float(np.interp(level, highest[span], times[span])))

    @property
    def length_s(self) -> float:
        return float(self.frames.end[-1] - self.arrival_s)

    def between(self, first_s: float, last_s: float) -> np.ndarray:
        """Where the span falls into a gap or past the end, the nearest frame stands for it."""
        start, end = self.frames.start - self.arrival_s, self.frames.end - self.arrival_s
        overlap = np.minimum(end, last_s) - np.maximum(start, first_s)
        return overlap.clip(0) if overlap.max() > 0 else 1.0 * (overlap == overlap.max())

    @property
    def first_pass(self) -> np.ndarray:
        return self.between(-np.inf, FIRST_PASS_S)

    @property
    def delivery(self) -> np.ndarray:
        """The bolus has passed and little has washed out, so activity follows blood flow."""
        return self.between(FIRST_PASS_S, _DELIVERY_S)

    @property
    def washout(self) -> np.ndarray:
        """Well-perfused tissue empties fastest, and binding holds little back as yet."""
        return self.between(_DELIVERY_S, _RETENTION_S)

    @property
    def retention(self) -> np.ndarray:
        late = self.between(min(_RETENTION_S, 0.4 * self.length_s), np.inf)
        return late * self.frames.mean_decay(_RETENTION_HALF_LIFE_S)

    @property
    def settled(self) -> np.ndarray:
        """Which frames lie mostly after the first pass."""
        return self.frames.mid > self.arrival_s + FIRST_PASS_S

    @property
    def bolus_frame_s(self) -> float:
        """The length of the frame that the bolus peaks in."""
        return float(self.frames.duration[self.between(5, 15).argmax()])

    def retained(self, curves: np.ndarray) -> np.ndarray:
        """A number for each of (..., frames) `curves` that rises as its washout slows."""
        return np.arctan2(curves @ self.retention, curves @ self.delivery)

    def passage_s(self, curves: np.ndarray) -> np.ndarray:
        """When a first pass goes by: the centre of the part above a third of its peak."""
        span = self.between(-np.inf, 2 * FIRST_PASS_S)
        early = curves * (span > 0)
        mass = (early - early.max(axis=-1, keepdims=True) / 3).clip(0) * span
        return (mass * self.frames.mid).sum(axis=-1) / mass.sum(axis=-1).clip(np.finfo(float).tiny)
