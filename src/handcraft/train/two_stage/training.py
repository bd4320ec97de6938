"""One run: settle the poses, train the stages in turn, and calibrate the very model that is saved."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from handcraft.core.arguments import require
from handcraft.core.progress import Countdown, Progress
from handcraft.datasets.dataset import Sample
from handcraft.detect.geometry import rectangle_overlaps
from handcraft.detect.template import Template, describe_sizes, evidence_of
from handcraft.detect.two_stage.patches import PatchLayout
from handcraft.detect.two_stage.proposer import Proposer
from handcraft.evaluation.boxes import DetectorEvaluation, score_detections
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import parallel_map
from handcraft.models.training_record import TrainingLog, TrainingRecord, row_cells
from handcraft.models.two_stage_detector import TwoStageDetector
from handcraft.models.window_detector import WindowDetector
from handcraft.train.detect.job import NO_NEGATIVES, Job, Trained, TrainingInterrupted, divide_material
from handcraft.train.detect.scenes import Scenes
from handcraft.train.detect.validation import RIGHT_ENOUGH, fit_calibration
from handcraft.train.detect.windows import train_windows
from handcraft.train.two_stage.examples import Workshop
from handcraft.train.two_stage.heads import ROUNDS, judge_rounds, mine, straightener_rounds
from handcraft.train.two_stage.naming import train_namers
from handcraft.train.two_stage.photos import Photo, background
from handcraft.train.two_stage.poses import SURELY_TURNING, SURELY_UPRIGHT, UNKNOWN_ROUNDNESS, with_mirror_fronts
from handcraft.train.two_stage.proposing import COLUMNS, plan_proposer, proposer_rounds
from handcraft.train.two_stage.study import Study

_FEW_OBJECTS = 60  # of one upright class, of which a single stage makes more
_TELLING = 15  # held-out objects, from which validation can choose between two models
_GOOD_ENOUGH = 0.96  # average precision


def train_on_scenes(job: Job, study: Study) -> Trained:
    """The method `channels`, in the form that suits the objects."""
    count, turned = len(job.labels), partial(_train, job, study.turned, study.scenes, study.roundness, turning=True)

    def upright() -> Trained:
        if count == 1 and sum(len(photo.classes) for photo in study.upright) < _FEW_OBJECTS:
            return train_windows(job, "channels")
        return _train(job, study.upright, study.scenes, np.ones(count), turning=False)

    if study.uprightness < (SURELY_UPRIGHT if job.rotations else SURELY_TURNING):
        job.progress.note("The objects lie at many angles, so each is straightened, and gets its angle.")
        return turned()
    if job.rotations:
        return _train(job, study.upright, study.scenes, np.full(count, UNKNOWN_ROUNDNESS), turning=True)
    can_tell = sum(len(sample.boxes) for sample in divide_material(job).held_out) >= _TELLING
    if study.uprightness >= SURELY_UPRIGHT or not can_tell:
        job.progress.note("The objects stand one way up. --rotations would find them at any angle.")
        return upright()
    job.progress.note("Some of the objects seem to turn, so a model that finds their angles is tried first.")
    return _better(turned(), upright, job.progress)


def _better(turned: Trained, train_upright: Callable[[], Trained], progress: Progress) -> Trained:
    if turned.average_precision >= _GOOD_ENOUGH:
        return turned
    progress.note(f"\nThat validates at {turned.average_precision:.3f}, so an upright model is tried too.")
    try:
        upright = train_upright()
    except KeyboardInterrupt:
        raise TrainingInterrupted(turned.detector) from None
    kept = upright.average_precision > turned.average_precision + 0.01
    progress.note(f"That validates at {upright.average_precision:.3f}, and is {'kept' if kept else 'dropped'}.")
    return upright if kept else turned


def _train(job: Job, photos: list[Photo], scenes: Scenes, roundness: Array, *, turning: bool) -> Trained:
    progress, countdown, side = job.progress, Countdown(job.progress), job.image_side or 1.0
    material, random = divide_material(job), np.random.default_rng(job.seed)
    labelled = {photo.sample: photo for photo in (with_mirror_fronts(photos, scenes, random) if turning else photos)}
    training, held_out = (
        [labelled.get(sample) or background(sample) for sample in part] for part in (material.mining, material.held_out)
    )
    rectangles = np.concatenate([photo.rectangles for photo in photos])
    plan = plan_proposer(rectangles, job.window, turning=turning, colour=job.colour)
    shop, rounds = Workshop(plan, training, scenes, random), min(job.stages or ROUNDS, ROUNDS)
    (width, height), sizes = plan.frame.window, describe_sizes(plan.frame, plan.scales)
    progress.note(f"One {width}×{height} window proposes places for all classes; it scans {sizes}")
    progress.table(COLUMNS)
    rows: list[tuple[int, ...]] = []
    try:
        for proposer, figures in islice(proposer_rounds(plan, training, scenes, random), job.stages):  # noqa: B007
            rows.append((len(rows) + 1, *figures))
            progress.row(row_cells(rows[-1]))
            countdown.status("Learning where to look", 0.08 * len(rows))
        require(rows, NO_NEGATIVES)
        mined = mine(shop, proposer)
        for number, straightener in enumerate(straightener_rounds(shop, mined, rounds), 1):  # noqa: B007
            countdown.status("Learning to straighten", 0.3 + 0.27 * number / rounds)
        for number, judge in enumerate(judge_rounds(shop, mined, straightener, rounds), 1):  # noqa: B007
            countdown.status("Learning to judge", 0.57 + 0.35 * number / rounds)
        count = len(job.labels)
        namer, final_namer = train_namers(shop, held_out, straightener, count, side) if count > 1 else (None, None)
        log = TrainingLog(
            COLUMNS, rows, "the proposer reached its full size" if len(rows) > 2 else "as asked", mean_object(shop)
        )
        detector = TwoStageDetector(
            tuple(job.labels),
            proposer,
            straightener,
            judge,
            namer,
            roundness,
            _proposals(photos),
            side,
            _overlap(photos),
            oriented=turning,
            training=TrainingRecord(rounds=[log]),
        )
        progress.status("Validating")
        detector, evaluation = calibrated(detector, material.validation)
        return Trained(replace(detector, namer=final_namer), evaluation)
    except KeyboardInterrupt:
        if not rows:
            raise
        raise TrainingInterrupted(first_stage_alone(proposer, job)) from None


def mean_object(shop: Workshop) -> Array:
    """In the proposer's window, enlarged, for pictures of what was learned."""
    frame = shop.plan.frame
    layout = PatchLayout((4 * min(frame.window[0], 32), 4 * min(frame.window[1], 32)), 0, False)
    growth = [1, 1, *np.divide(frame.window, frame.object), 1]
    patches = shop.of_objects(
        lambda photo, _: layout.cut(photo.pyramid, shop.plan.fitted(photo.rectangles) * growth, 0), 200
    )
    return np.asarray(np.concatenate(patches)[:, 0].mean(axis=0), np.uint8)


def _proposals(photos: Sequence[Photo]) -> int:
    return min(50 + 4 * int(np.quantile([len(photo.classes) for photo in photos], 0.95)), 300)


def _overlap(photos: Sequence[Photo]) -> float:
    """Where labelled objects overlap, suppression must allow it."""
    groups = [photo.rectangles[:1000] for photo in photos]
    closest = [(rectangle_overlaps(each, each) - np.eye(len(each))).max(axis=1, initial=0) for each in groups]
    return float(np.clip(np.quantile(np.concatenate(closest), 0.97) + 0.1, 0.3, 0.55))


def calibrated(
    detector: TwoStageDetector, scenes: Sequence[Sample], *, pasted: bool = False
) -> tuple[TwoStageDetector, DetectorEvaluation | None]:
    """Move the score of 0.5 to where a candidate is as likely an object as not, and score the result."""
    if not any(len(sample.boxes) for sample in scenes):
        return detector, None
    blind = replace(detector, classes=("",), namer=None, roundness=detector.roundness.mean(keepdims=True))
    unnamed = [replace(sample, labels=("",) * len(sample.labels)) for sample in scenes]
    found = parallel_map(lambda sample: blind.detect(sample.pixels(), threshold=0), scenes)
    curve = score_detections(found, unnamed, iou=RIGHT_ENOUGH).overall
    evidence = evidence_of(curve.scores, blind.calibration)
    calibration = fit_calibration(evidence, curve, blind.calibration, pasted=pasted)
    detector = replace(detector, calibration=calibration)
    found = parallel_map(lambda sample: detector.detect(sample.pixels(), threshold=0), scenes)
    return detector, score_detections(found, scenes, threshold=detector.threshold, labels=detector.labels)


def first_stage_alone(proposer: Proposer, job: Job) -> WindowDetector:
    label = job.labels[0] if len(job.labels) == 1 else "object"
    turned = zip(proposer.turned, proposer.frames, strict=True)
    templates = [Template(label, cascade, frame, proposer.scales, calibration=(1.3, 5.0)) for cascade, frame in turned]
    return WindowDetector(tuple(templates), job.image_side)
