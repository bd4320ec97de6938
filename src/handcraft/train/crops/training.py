"""One run: lay the crops out, train the stages in turn, and calibrate on crops that were held out."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from handcraft.core.progress import Countdown
from handcraft.datasets.dataset import Sample
from handcraft.detect.channels.compute import CELL
from handcraft.detect.channels.turning import ANGLE_STEP
from handcraft.detect.frame import WindowLayout
from handcraft.detect.template import MIN_SCALE, describe_sizes
from handcraft.detect.two_stage.heads import Head
from handcraft.detect.two_stage.namer import Namer
from handcraft.detect.two_stage.patches import POOLED, PatchLayout
from handcraft.detect.two_stage.proposer import Proposer
from handcraft.kernels.buffers import Array
from handcraft.models.training_record import TrainingLog, TrainingRecord, row_cells
from handcraft.models.two_stage_detector import TwoStageDetector
from handcraft.train.crops.sheets import lay_out
from handcraft.train.crops.stages import Sources, judge_rounds, proposer_rounds, straightener_rounds
from handcraft.train.detect.collage import turned_scene
from handcraft.train.detect.job import Job, Trained, TrainingInterrupted, divide_material
from handcraft.train.detect.scenes import Scenes
from handcraft.train.detect.windows import train_windows
from handcraft.train.two_stage.examples import Workshop
from handcraft.train.two_stage.heads import ROUNDS
from handcraft.train.two_stage.naming import train_namers
from handcraft.train.two_stage.photos import Photo, background
from handcraft.train.two_stage.poses import SURELY_UPRIGHT, UNKNOWN_ROUNDNESS
from handcraft.train.two_stage.proposing import COLUMNS, Plan
from handcraft.train.two_stage.study import study_scenes
from handcraft.train.two_stage.training import calibrated, first_stage_alone, mean_object

_INSET = 0.05  # a patch stays this far inside a tight crop, as a share of the object's shorter side
_CONTEXT = 0.2  # and shows at most this much around the object, as a share of its mean side
_WINDOW_SIDE, _STRAIGHTENER_SIDE, _JUDGE_SIDE = 18, 28, 32  # of squares with their areas
_ELONGATED = 0.3  # the logarithm of the proportions
_TREES = 32, 64, 160  # in each round
_ANGLES = tuple(range(ANGLE_STEP - 180, 181, ANGLE_STEP))  # the two ends of a crop are told apart from the start
# Crops say nothing of the photos to come, whose weak proposals grow with their area from these figures.
_PROPOSALS, _IMAGE_SIDE = 8, 120


def train_turning(job: Job) -> Trained:
    """The method `channels` for crops that are to be found at any angle."""
    material, random, scenes = divide_material(job), np.random.default_rng(job.seed), Scenes(job.colour, 1)
    study, count = study_scenes(job), len(job.labels)
    # Objects that lie anyhow give crops that are as often tall as wide.
    sizes = np.concatenate([photo.rectangles[:, 2:4] for photo in study.upright])
    lengthwise = abs(np.median(np.log(sizes[:, 0] / sizes[:, 1]))) > _ELONGATED
    if study.uprightness < SURELY_UPRIGHT and not lengthwise:
        # A second stage trains poorly on such crops.
        job.progress.note("The crops lie at many angles, so one window learns them all. Labelled photos do better.")
        return train_windows(job, "channels")
    job.progress.note("The objects all lie one way, which is the angle 0.")
    photos = {photo.sample: photo for photo in study.upright if len(photo.classes)}
    backgrounds = [sample for sample in material.mining if not len(sample.boxes)]

    def sheets_of(crops: Sequence[Sample]) -> list[Photo]:
        chosen = [photos[crop] for crop in crops if crop in photos]
        return lay_out(chosen, backgrounds, job.colour, random) if chosen else []

    plan, context = _plan(job, list(photos.values()))
    (width, height), scanned = plan.frame.window, describe_sizes(plan.frame, plan.scales)
    job.progress.note(f"One {width}×{height} window proposes places at any angle; it scans {scanned}")
    job.progress.status("Laying out the crops")
    shop = Workshop(plan, sheets_of(material.training), scenes, random)
    # Mining looks a little finer than the detector will, and leaves out the coarsest levels, which hold few windows.
    mining = plan._replace(scales=(0.8 * plan.scales[0], 8 * plan.scales[0]))
    sources = Sources(mining, shop.photos, [*map(background, backgrounds)], scenes, random)
    proposer, straightener, judge, rows = _train_stages(job, sources, plan.scales, context)
    namers: list[Namer | None] = [None, None]
    if count > 1:
        trained = train_namers(shop, sheets_of(material.held_out), straightener, count, _IMAGE_SIDE)
        namers = [_without_sizes(each) for each in trained]
    stopped = "the proposer reached its full size" if len(rows) == len(_TREES) else "as asked"
    mean = mean_object(shop._replace(plan=plan._replace(angles=(0,))))
    detector = TwoStageDetector(
        tuple(job.labels),
        proposer,
        straightener,
        judge,
        namers[0],
        np.full(count, UNKNOWN_ROUNDNESS),
        _PROPOSALS,
        _IMAGE_SIDE,
        oriented=True,
        training=TrainingRecord(rounds=[TrainingLog(COLUMNS, rows, stopped, mean)]),
    )
    job.progress.status("Validating")
    checks = [turned_scene(scene, random.uniform(-180, 180), UNKNOWN_ROUNDNESS) for scene in material.validation]
    detector, evaluation = calibrated(detector, checks, pasted=True)
    return Trained(replace(detector, namer=namers[1]), evaluation)


def _without_sizes(namer: Namer) -> Namer:
    """A crop's size says nothing about its class."""
    return replace(namer, sizes=np.ones_like(namer.sizes), grey=namer.grey and _without_sizes(namer.grey))


def _train_stages(
    job: Job, sources: Sources, scales: tuple[float, float], context: float
) -> tuple[Proposer, Head, Head, list[tuple[int, ...]]]:
    """The proposer, the straightener, the judge, and the table of the proposer's rounds."""
    countdown, rounds, window = Countdown(job.progress), min(job.stages or ROUNDS, ROUNDS), sources.plan.frame.window
    coarse, fine = (
        PatchLayout(_sides(np.array(window), side, POOLED), context, job.colour)
        for side in (_STRAIGHTENER_SIDE, _JUDGE_SIDE)
    )
    job.progress.table(COLUMNS)
    rows: list[tuple[int, ...]] = []
    try:
        for proposer, negatives in proposer_rounds(sources, _TREES[: job.stages]):
            rows.append((len(rows) + 1, negatives, len(proposer.cascade.leaves)))
            job.progress.row(row_cells(rows[-1]))
            countdown.status("Learning where to look", 0.1 * len(rows))
        for number, straightener in enumerate(straightener_rounds(sources, proposer, coarse, rounds), 1):  # noqa: B007
            countdown.status("Learning to straighten", 0.3 + 0.3 * number / rounds)
        for number, judge in enumerate(judge_rounds(sources, proposer, straightener, fine, rounds), 1):  # noqa: B007
            countdown.status("Learning to judge", 0.6 + 0.35 * number / rounds)
    except KeyboardInterrupt:
        if not rows:
            raise
        raise TrainingInterrupted(first_stage_alone(replace(proposer, scales=scales), job)) from None
    return replace(proposer, scales=scales), straightener, judge, rows


def _plan(job: Job, crops: Sequence[Photo]) -> tuple[Plan, float]:
    """The scan, and the context that the crops leave room for: see `PatchLayout`."""
    sizes = np.concatenate([crop.rectangles for crop in crops])[:, 2:4]
    margins = [np.r_[crop.sample.boxes[0, :2], crop.sample.size - crop.sample.boxes[0, 2:]] for crop in crops]
    size, room = np.median(sizes, axis=0), np.median(margins, axis=0).min()
    context = 2 * min((room - _INSET * size.min()) / size.mean(), _CONTEXT)
    extent = size + context * size.mean()
    window = np.array(job.window or _sides(extent, _WINDOW_SIDE, CELL)) // CELL * CELL
    shown = np.clip(size * math.sqrt(window.prod() / extent.prod()), window / 8, 2 * window)
    low = max(0.8 * math.sqrt(np.quantile(sizes.prod(axis=1), 0.05) / shown.prod()), 2 * MIN_SCALE)
    frame = WindowLayout(tuple(window.tolist()), tuple(shown.tolist()))
    return Plan(frame, _ANGLES, (low, 1e6), job.colour), float(context)


def _sides(extent: Array, side: float, multiple: int) -> tuple[int, int]:
    """Whole cells in those proportions, with the area of a square of `side`."""
    width, height = np.rint(extent * side / math.sqrt(extent.prod()) / multiple).clip(8 // multiple, 32).astype(int)
    return multiple * int(width), multiple * int(height)
