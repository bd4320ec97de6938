"""`train_anomaly`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from handcraft.anomaly.examples import encode_example
from handcraft.anomaly.framing import checked_region
from handcraft.core.arguments import flag, real_number, whole_number
from handcraft.core.errors import HandcraftError
from handcraft.core.files import PathLike
from handcraft.core.progress import Progress, checked_progress
from handcraft.datasets.copies.sources import NEAR_COPIES, TOO_ALIKE
from handcraft.datasets.dataset import Sample
from handcraft.datasets.inspected import is_flawed, read_inspected
from handcraft.datasets.seen import remembered
from handcraft.io.images import ImageLike
from handcraft.kernels.buffers import Array
from handcraft.models.anomaly_detector import AnomalyDetector
from handcraft.models.training_record import TrainingRecord
from handcraft.train.anomaly.fitting import FEWEST_KNOWN, Fit, fit, make_plan
from handcraft.train.anomaly.lessons import Shot
from handcraft.train.anomaly.screening import gross_strays
from handcraft.train.anomaly.threshold import most_false_alarms, strays, threshold_for

_DAMPING = 0.25
# Held-out images meet one perceptron and most of the banks. The whole model gives new good images peaks that are
# lower by about 0.9 of their spread, and the threshold follows most of the way.
_QUIETER = 0.6
_EXAMPLES, _EXAMPLE_BYTES = 8, 120_000


def train_anomaly(
    data: PathLike | ImageLike | Iterable[ImageLike],
    labels: Iterable[object] | None = None,
    *,
    region: Sequence[int] | None = None,
    false_alarms: float = 0.02,
    groups: str | Iterable[object] | None = None,
    compact: bool = False,
    seed: int = 0,
    progress: Progress | None = None,
) -> AnomalyDetector:
    """Learn what good parts look like, so as to find flaws of any kind.

    Args:
        data: a folder or a list of good images, or one image of a part that does not vary. Of a set with splits, such
            as MVTec AD's, only `train` is read. Flawed images help: in folders beside `good`, or with masks or boxes.
        labels: for a list of images, "good" or 0 for each good one, and anything else for a flawed one.
        region: (x, y, width, height), the only part of each image to look at.
        false_alarms: the share of good images that may be flagged.
        groups: a regular expression that finds each image's source in its file name, or a value for each image.
            Images of one source are held out together.
        compact: for a microcontroller: work at about 100×80 pixels, with a small model. Small flaws get lost.
        seed: the same data and seed give the same model.
        progress: is told what was found and chosen.

    Returns:
        The model. Its `describe()` says what was chosen and how sure the threshold is, and `left_out` names the good
        images that looked flawed.

    Example:
        >>> model = hc.train_anomaly("good/", false_alarms=0.01)
        >>> model.save("line.hcm")
    """
    area, rate = checked_region(region), real_number("false_alarms", false_alarms, 1e-6, 0.5)
    seed, progress = whole_number("seed", seed, 0), checked_progress(progress)
    compact = flag("compact", compact)
    progress.status("Reading the images")
    dataset = read_inspected(data, labels, groups=groups)
    for note in dataset.notes:
        if not note.startswith((NEAR_COPIES, TOO_ALIKE)):  # good parts should be alike; the verdict counts sources
            progress.note(note)
    good, flawed = ([sample for sample in dataset.samples if is_flawed(sample) == bad] for bad in (False, True))
    if not good:
        raise HandcraftError(f"{dataset.name}: all {len(flawed)} images are flawed; put good ones in a folder `good`")
    random, given = np.random.default_rng(seed), good
    with threadpool_limits(1):  # BLAS would add in an order that depends on its threads
        plan = make_plan(good, area, compact, random)
        if len(odd := gross_strays(plan.scene, plan.shots, random)):
            plan = make_plan(_without(plan.good, odd), area, compact, random)
        fitted = fit(plan, flawed, random, progress)
        odd = strays(fitted.peaks)
        if len(odd := odd[~fitted.beside[odd]]):  # a strange background does not make the part bad
            plan = make_plan(_without(plan.good, odd), area, compact, random)
            fitted = fit(plan, flawed, random, progress)
    scene, good, kept = plan.scene, list(plan.good), set(plan.good)
    left_out = [sample.name for sample in given if sample not in kept]
    sources = len({sample.source for sample in good})
    peaks = np.concatenate([fitted.peaks, fitted.copies])
    if len(odd := strays(fitted.peaks)):  # no threshold could spare these
        peaks = np.minimum(peaks, np.delete(fitted.peaks, odd).max())
    level = threshold_for(peaks, sources if sources > 1 else 10, rate)
    validation = _validation(fitted, level, sources, rate)
    verdict = [scene.describe(), *_verdict(validation, left_out)]
    for line in verdict:
        progress.note(line)
    record = TrainingRecord(
        data=dataset.name,
        images=len(good),
        objects=len(flawed),
        seed=seed,
        validation=validation,
        verdict="\n".join(verdict),
    )
    judge = replace(
        fitted.judge,
        perceptrons=fitted.judge.perceptrons[: 2 if compact else None],
        mixes=fitted.judge.mixes - (0, 0, 0, level - _QUIETER * (sources > 1) / (1 + compact)),
        damping=_DAMPING if len(flawed) >= FEWEST_KNOWN else 1,
    )
    return AnomalyDetector(
        framing=scene.framing,
        banks=fitted.banks,
        judge=judge,
        bits=dataset.bits,
        examples=_examples(plan.shots),
        left_out=tuple(left_out),
        training=record,
        **remembered([*good, *flawed]),
    )


def _without(samples: Sequence[Sample], numbers: Array) -> list[Sample]:
    return [samples[number] for number in np.setdiff1d(np.arange(len(samples)), numbers)]


def _validation(fitted: Fit, level: float, sources: int, rate: float) -> dict[str, float]:
    alarms = int((fitted.peaks >= level).sum())
    return {
        "wanted_false_alarms": rate,
        "good": len(fitted.peaks),
        "sources": sources,
        "false_alarms": alarms,
        "most_false_alarms": most_false_alarms(round(alarms * sources / len(fitted.peaks)), sources * (sources > 1)),
        "flawed": len(fitted.flawed_peaks),
        "caught": int((fitted.flawed_peaks >= level).sum()),
    }


def _verdict(figures: dict[str, float], left_out: Sequence[str]) -> Iterable[str]:
    if left_out:
        yield f"Left out, since they look flawed ({len(left_out)}): {'; '.join(left_out)}"
    aim = f"The threshold is set for {100 * figures['wanted_false_alarms']:g}% false alarms"
    if figures["sources"] == 1:
        yield f"{aim} on altered copies of the one part. How real parts vary is unknown: check it on some good ones."
    else:
        parts = f" of {figures['sources']} sources" * (figures["sources"] < figures["good"])
        yield (
            f"{aim}. It flags {figures['false_alarms']} of {figures['good']} held-out good images{parts}; "
            f"with so few, the true rate may be up to {figures['most_false_alarms']:.1%} (95% confidence)."
        )
    if figures["flawed"]:
        yield f"It catches {figures['caught']} of {figures['flawed']} held-out flawed images."


def _examples(shots: Sequence[Shot]) -> tuple[Array, ...]:
    files: list[Array] = []
    for index in np.unique(np.linspace(0, len(shots) - 1, _EXAMPLES).astype(int)):
        files.append(encode_example(shots[index].planes))
        if len(files) > 1 and sum(map(len, files)) > _EXAMPLE_BYTES:
            return tuple(files[:-1])
    return tuple(files)
