"""Fitting banks, perceptrons and threshold to a set of images. Each image is judged only by parts that never saw it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from handcraft.anomaly.bank import PatchBank
from handcraft.anomaly.columns import COLUMN, OCTAVES, image_columns, novelty
from handcraft.anomaly.judge import Judge
from handcraft.core.progress import Progress
from handcraft.datasets.dataset import Sample
from handcraft.datasets.folds import FOLDS
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import parallel_map
from handcraft.train.anomaly.banks import fit_banks
from handcraft.train.anomaly.lessons import Lesson, Shot, Teacher, take_shots
from handcraft.train.anomaly.part import fit_attention
from handcraft.train.anomaly.perceptrons import Places, fit_perceptron
from handcraft.train.anomaly.scene import Scene, survey_scene
from handcraft.train.anomaly.screening import allowed_mirrors
from handcraft.train.anomaly.threshold import centre_and_spread
from handcraft.train.anomaly.variants import relit, retaken

Random = np.random.Generator
_NOVELTY = 0.5  # its share beside the log odds of any flaw
_HANDICAP = 1.0  # of unknown kinds of flaw, where some are known
_COVER = 0.06  # the share of a place that makes it flawed
FEWEST_KNOWN = 5  # flawed images, from which they get a sum of their own
_COPIES = 60  # held-out views that set the threshold, at least
_MOST_PLACES = 400  # of one known flaw's lesson


class Fit(NamedTuple):
    banks: tuple[PatchBank, ...]
    judge: Judge  # its map is 0 at the peak of a usual good image
    peaks: Array  # of each good image, held out
    copies: Array  # of copies of them, in other light
    flawed_peaks: Array
    beside: Array  # for each good image, whether its strangest place is in the background


class Plan(NamedTuple):
    scene: Scene
    good: Sequence[Sample]
    folds: Array  # of each
    shots: list[Shot]


def make_plan(good: Sequence[Sample], region: tuple[int, int, int, int] | None, compact: bool, random: Random) -> Plan:
    scene, folds = survey_scene(good, region, compact), _folds(good, random)
    return Plan(scene, good, folds, take_shots(scene, good, folds, random))


def fit(plan: Plan, flawed: Sequence[Sample], random: Random, progress: Progress) -> Fit:
    progress.status("Describing the images")
    (scene, good, own_folds, shots), flawed_folds = plan, _folds(flawed, random)
    lone = len({sample.source for sample in good}) == 1
    if lone:  # there is nothing to hold out but copies
        shots = [shot._replace(fold=fold) for shot in shots[:40] for fold in range(FOLDS)]
    folds = max(shot.fold for shot in shots) + 1
    own_folds, flawed_folds = own_folds % folds, flawed_folds % folds
    mirrors = allowed_mirrors(scene, shots[:1] if lone else shots, random)
    teacher = Teacher(scene, len(good), mirrors)
    lessons, made_up = teacher.good(shots, random), teacher.made_up(shots, random)
    known = teacher.known(take_shots(scene, flawed, flawed_folds, random) if flawed else [], shots, random)

    progress.status("Choosing the good patches to keep")
    marked = made_up + [lesson for lesson in known if not np.all(lesson.cover)]
    jobs = list(enumerate(random.spawn(OCTAVES)))
    banks = parallel_map(lambda job: fit_banks(job[0], lessons, marked, scene, folds, job[1]), jobs)
    held_out = [tuple(each.held_out[fold] for each in banks) for fold in range(folds)]

    progress.status("Learning to tell flaws from good places")
    columns = parallel_map(lambda each: image_columns(held_out[each.fold], each.cells).reshape(-1, COLUMN), lessons)
    flaws = [parallel_map(lambda each: _flawed_places(held_out[each.fold], each), part) for part in (made_up, known)]

    def learn(job: tuple[int, Random]) -> Judge:
        fold, own = job
        others = [each for each, lesson in zip(columns, lessons, strict=True) if lesson.fold != fold] or columns
        drawn, real = _joined(flaws[0], made_up, fold), _joined(flaws[1], known, fold)
        return Judge((fit_perceptron(others, drawn, real, own),), watched, np.zeros((3, 4)))

    parts = [(shot.part, own) for shot, own in zip(shots, columns, strict=False) if shot.part is not None]
    watched = fit_attention(*zip(*parts, strict=True)) if parts and scene.framing.stretches else None
    judges = parallel_map(learn, list(enumerate(random.spawn(folds))))
    del columns[:], lessons[:], made_up[:], known[:], marked[:], flaws[:]

    progress.status("Scoring held-out images")

    def held_out_signs(job: tuple[Sample, int, int, Random]) -> tuple[list[Array], bool]:
        sample, fold, copies, own = job
        view, found, beside = scene.framing.view(sample.pixels()), [], False
        for copy in range(copies + 1):
            planes = view.planes if not copy else relit(retaken(view.planes, own) if lone else view.planes, own)
            at = (fold + copy * lone) % folds
            places = image_columns(held_out[at], scene.framing.cells(planes))
            found.append(_summits(judges[at].signs(places, view.seen)))
            if watched and not copy:
                beside = watched(places).flat[novelty(places).argmax()] < 255
        return found, beside

    copies = [-(-_COPIES // len(good)) * (number < _COPIES) for number in range(len(good))] + [0] * len(flawed)
    samples = [*good, *flawed]
    everything = zip(samples, [*own_folds, *flawed_folds], copies, random.spawn(len(samples)), strict=True)
    signs, beside = zip(*parallel_map(held_out_signs, list(everything)), strict=True)
    judge = replace(judges[0], perceptrons=tuple(each.perceptrons[0] for each in judges))
    judge = _mixed(judge, [each for own in signs[: len(good)] for each in own], [own[0] for own in signs[len(good) :]])
    peaks = np.array([judge.mixed(own[0]).max() for own in signs])
    copy_peaks = np.array([judge.mixed(each).max() for own in signs for each in own[1:]])
    return Fit(
        tuple(each.whole for each in banks),
        judge,
        peaks[: len(good)],
        copy_peaks,
        peaks[len(good) :],
        np.array(beside[: len(good)]),
    )


def _folds(samples: Sequence[Sample], random: Random) -> Array:
    """Large sources are placed first, each in the emptiest fold."""
    _, first, owners, sizes = np.unique([sample.source for sample in samples], True, True, True)
    order, filled, folds = random.permutation(np.argsort(first)), np.zeros(FOLDS), np.zeros(len(sizes), int)
    for source in order[np.argsort(-sizes[order], kind="stable")]:
        folds[source] = filled.argmin()
        filled[folds[source]] += sizes[source]
    return folds[owners]


def _flawed_places(banks: tuple[PatchBank, ...], lesson: Lesson) -> Places:
    assert lesson.cover is not None
    columns = image_columns(banks, lesson.cells).reshape(-1, COLUMN)
    flawed = lesson.cover >= min(_COVER, max(lesson.cover.max(), 1e-6))
    numbers = (ndimage.label(flawed, np.ones((3, 3)))[0] if lesson.flaws is None else lesson.flaws * flawed).ravel()
    places = np.flatnonzero(numbers)
    places = places[np.argsort(numbers[places], kind="stable")]
    if np.all(lesson.cover):  # all that is known is that it has a flaw, which should be among its strangest places
        places = np.argsort(-novelty(columns), kind="stable")[: max(len(columns) // 50, 4)]
    places = places[:: len(places) // _MOST_PLACES + 1] if lesson.flaws is None else places
    return Places(columns[places], numbers[places].astype(np.int64))


def _joined(places: Sequence[Places], lessons: Sequence[Lesson], without: int) -> Places:
    kept = [
        (each.columns, each.flaws + (number << 20))
        for number, (each, lesson) in enumerate(zip(places, lessons, strict=True))
        if lesson.fold != without
    ]
    none = np.zeros((0, COLUMN), np.uint8), np.zeros(0, np.int64)
    return Places(*map(np.concatenate, zip(none, *kept, strict=True)))


def _summits(signs: Array) -> Array:
    """(3, n): the places at which some mix of novelty with either log odds has its peak."""
    signs = signs.reshape(3, -1)
    signs = signs[:, np.argsort(-signs[2], kind="stable")]
    return signs[:, (signs[:2] >= np.maximum.accumulate(signs[:2], axis=1)).any(axis=0)]


def _mixed(judge: Judge, good: Sequence[Array], flawed: Sequence[Array]) -> Judge:
    """With each sum in units of how its peak varies between good images."""
    centres, spreads = np.array(
        [centre_and_spread(peaks) for peaks in np.array([each.max(axis=1) for each in good]).T]
    ).T
    spreads = np.maximum(spreads, (0.5, 0.5, 0.015 * centres[2]))

    def mix(shares: tuple[float, float, float], weight: float, handicap: float) -> Array:
        weights = shares / spreads
        centre, spread = centre_and_spread(np.array([(weights @ each).max() for each in good]))
        return np.append(weights, -centre) * weight / max(spread, 0.5) - (0, 0, 0, handicap)

    known = len(flawed) >= FEWEST_KNOWN
    unknown = mix((1 - _NOVELTY, 0, _NOVELTY), 1, _HANDICAP * known)
    mixes = unknown, mix((0, 0, 1), 0.5, 1 + _HANDICAP * known), mix((0, 0.9, 0.1), 1, 0) if known else unknown
    return replace(judge, mixes=np.array(mixes))
