"""Setting the threshold from the scores of held-out good images, and finding the bad ones among them."""

import numpy as np
from scipy.special import betaincinv

from handcraft.kernels.buffers import Array

_MOST_LEFT_OUT = 0.12


def centre_and_spread(peaks: Array) -> tuple[float, float]:
    """Robust, and from the upper side, where the threshold will lie."""
    low, middle, high = np.quantile(peaks, [0.16, 0.5, 0.84])
    return float(middle), float(max(high - middle, (high - low) / 2, 1e-3))


def threshold_for(peaks: Array, sources: int, false_alarms: float) -> float:
    """The level that a new good image passes at that rate. `peaks` are of `sources` independent images, and copies.

    Few images say little about a rare event, so their upper third is taken for an exponential tail. Its predictive
    quantile allows for the error in the tail's slope, and so leaves more room the fewer they are.
    """
    share = min(max(1 / 3, 3 * false_alarms), 1) if sources < 150 else min(max(50 / sources, 3 * false_alarms), 1)
    start = float(np.quantile(peaks, 1 - share))
    slope, count = max(float((peaks[peaks >= start] - start).mean()), 0.05), max(share * sources, 3)
    return start + slope * count * ((share / false_alarms) ** (1 / count) - 1)


def most_false_alarms(alarms: int, images: int) -> float:
    """The upper end of the rate's 95% confidence interval (Clopper and Pearson)."""
    return 1.0 if alarms >= images else float(betaincinv(alarms + 1, images - alarms, 0.95))


def strays(peaks: Array) -> Array:
    """The numbers of the few images whose peaks stand far above all the rest."""
    order = np.argsort(-peaks, kind="stable")
    for count in range(max(int(_MOST_LEFT_OUT * len(peaks)), int(len(peaks) >= 5)), 0, -1):
        rest = peaks[order[count:]]
        line = threshold_for(rest, len(rest), 0.03 / len(peaks))
        if peaks[order[count - 1]] > max(line, rest.max() + centre_and_spread(rest)[1], np.median(rest) + 5):
            return np.sort(order[:count])
    return order[:0]
