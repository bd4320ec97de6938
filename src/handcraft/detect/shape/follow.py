"""From a peak of the search to a scored pose: fit it level by level, and drop it as soon as it cannot pass."""

import math
from collections.abc import Iterator

import numpy as np

from handcraft.detect.geometry import wrapped
from handcraft.detect.shape.fit import fit
from handcraft.detect.shape.levels import Levels, Stage
from handcraft.detect.shape.rivals import Claim, distinct
from handcraft.detect.shape.score import SCORE_POINTS, judge, weigh
from handcraft.detect.shape.template import ShapeTemplate
from handcraft.kernels.buffers import Array

_FEW, _SOME = 64, 128  # points
_MARK_POINTS = 32
# How far the probes reach, in pixels, in each round of a fit.
_TOP, _DOWN, _SETTLE, _BETWEEN, _FINEST = (2.0, 2.0), (2.5, 2.0), (2.0,), (2.5,), (1.5,)
_UNSURE, _STRETCHING = (2.5, 1.5), (4.0, 4.0, 3.0, 2.0)
_GIVE_UP = 0.85  # of the share that a level asks for, after any round
_MARGIN, _MARK_MARGIN = 0.05, 0.15  # by which a score, and a share of marks, must differ to matter
_DOUBTFUL = 0.1, 0.9  # the scores at which another size is tried
_LEAST_SLACK = 0.02
_SURE, _LOST = 0.75, 0.7  # a share of the points; and the part of it below which the next level is started again
_SHIFTS = [(x, y, 0, 0, 0) for x in (-1.5, 0, 1.5) for y in (-1.5, 0, 1.5) if x or y]
_RESTARTS = np.array([*_SHIFTS, (0, 0, -2, 0, 0), (0, 0, 2, 0, 0)])  # pixels by which the farthest point moves
_PROMISING = 0.2  # below the threshold: a loose score from which a strict one, or another size, may yet pass
_MOST_STRETCH = 0.125  # for a template of one size; one with a range gets only the room that a fit may err by


def follow(template: ShapeTemplate, levels: Levels, octave: int, poses: Array, least: float) -> Array:
    """Fit poses of the coarsest level on each level down to that of the score. Gives those that keep `least`."""
    top, shares = len(template.counts) - 1, np.zeros(len(poses))
    for level in range(top, max(template.score_level, -octave) - 1, -1):
        stage, reaches = levels.stage(template, level, octave).first(_FEW), _TOP if level == top else _DOWN
        starts, before = poses.copy(), shares
        shares = fit(stage, poses, template.freedom, reaches, _GIVE_UP * least)
        # Shading moves the edges of a coarse level, which can start a good pose nearer to the wrong ones of the next.
        if len(lost := starts[(before >= _SURE) & (shares < _LOST * before)]):
            units = stage.zooms[0], stage.zooms[0], template.freedom[0] / template.radii[level], 0, 0
            retries = (lost[:, None] + _RESTARTS * units).reshape(-1, 5)
            poses = np.vstack([poses, retries])  # a copy: a retry goes on from its start, and the fit only rates it
            shares = np.hstack([shares, fit(stage, retries, template.freedom, reaches, least)])
        order = (-shares).argsort(kind="stable")
        order = order[shares[order] >= least]
        order = order[distinct(poses[order], stage.zooms[0], template.radii[0])]
        poses, shares = poses[order], shares[order]
    return poses


def finish(template: ShapeTemplate, levels: Levels, octave: int, poses: Array, threshold: float) -> Iterator[Claim]:
    """The followed poses that reach `threshold`, fitted to the full image."""
    rough = _promising(template, levels, octave, poses, threshold)
    if not len(rough):
        return
    poses, free, finest = rough.copy(), template.freedom, levels.stage(template, -octave, octave)
    for level in range(template.score_level - 1, -octave - 1, -1):
        fit(levels.stage(template, level, octave).first(_SOME), poses, free, _BETWEEN)
    if template.symmetry > 1:
        turns = [_best_turn(template, finest.image, pose) for pose in poses] - poses[:, 2]
        poses[:, 2] += turns
        rough[:, 2] += turns
    fine = fit(finest, poses, (free[0] or (template.round and len(template.marks) > 0), free[1]), _FINEST)
    # Fine edges that differ from the example's, such as a screw's thread, can lead the fit astray.
    both, count = np.concatenate([poses, rough]), len(poses)
    loose = judge(template, levels, octave, both, threshold - _MARGIN)
    strict = judge(template, levels, octave, poses, threshold - _MARGIN, strictly=True)
    best = np.argmax([loose.scores[:count], strict.scores, loose.scores[count:] - _MARGIN], axis=0).tolist()
    for row in range(count):
        choices = (loose, row), (strict, row), (loose, row + count)
        verdicts, place = choices[best[row]]
        pose, score = both[place], verdicts.scores[place]
        if score >= threshold and _beyond(template, pose[2]) <= _slack(template):
            length, pixel = template.length * pose[3], 2.0 ** max(template.score_level + octave, 0)
            # Of two parts that fit the same edges, the one that explains more and misses less is taken.
            merit = length * (score + fine[row] * verdicts.worths[place] - 1)
            pose[3] = min(max(pose[3], template.scales[0]), template.scales[1])
            cover = max(length / verdicts.credits.shape[1], pixel) + pixel, pixel
            yield Claim(template, pose, merit, verdicts, place, cover)


def _promising(template: ShapeTemplate, levels: Levels, octave: int, poses: Array, threshold: float) -> Array:
    """Those worth a fine fit, fitted on the score's level, with other sizes and contrasts that they may have."""
    stage, (turns, grows) = levels.stage(template, template.score_level, octave).first(SCORE_POINTS), template.freedom
    fit(stage, poses, (turns, grows), _SETTLE)
    scores = judge(template, levels, octave, poses, min(threshold - _PROMISING, _DOUBTFUL[0])).scores
    kept, doubtful = (
        [poses[scores >= threshold]],
        (scores >= _DOUBTFUL[0]) & (scores < _DOUBTFUL[1]),
    )
    if len(unsure := poses[(scores >= threshold - _PROMISING) & (scores < threshold)]):
        finer = levels.stage(template, max(template.score_level - 1, 0), octave).first(_SOME)
        fit(finer, unsure, (turns, grows), _UNSURE)
        least = threshold - _MARGIN
        kept.append(unsure[judge(template, levels, octave, unsure, least, strictly=True).scores >= least])
    if not grows and len(stretched := poses[doubtful]):  # a part that is nearer than its example looks larger
        fit(stage.first(_SOME), stretched, (turns, True), _STRETCHING)
        needed = np.maximum(scores[doubtful] + _MARGIN, threshold)
        kept.append(stretched[judge(template, levels, octave, stretched, threshold).scores >= needed])
    poses = np.concatenate(kept)
    poses = poses[template.stretch(poses[:, 3]) <= (_slack(template) if grows else _MOST_STRETCH)]
    mixed, contrast = poses[poses[:, 4] == 0], np.array([0, 0, 0, 0, 1])  # the search's guess may be wrong
    return np.concatenate([poses, mixed + contrast, mixed - contrast])


def _best_turn(template: ShapeTemplate, image: Array, pose: Array) -> float:
    """Of the angles at which the part looks alike, the one that shows its marks, or else the least turned."""
    angles = (template.rest if template.round else pose[2]) + template.period * np.arange(template.symmetry)
    angles = angles[abs(wrapped(angles - template.rest, 2 * math.pi)).argsort(kind="stable")]
    outside = np.maximum(_beyond(template, angles), 0)
    angles = angles[outside <= outside.min() + _slack(template)]
    if not len(template.marks):
        return float(angles[0])
    poses = np.tile(pose, (len(angles), 1))
    poses[:, 2] = angles
    shares = weigh(Stage(image, template.marks[:_MARK_POINTS]), poses).seen.mean(axis=1)
    return float(angles[(shares >= shares.max() - _MARGIN).argmax() if shares.max() > shares[0] + _MARK_MARGIN else 0])


def _beyond(template: ShapeTemplate, angles: Array) -> Array:
    """How far outside the template's range each angle is."""
    low, high = map(math.radians, template.angles)
    return abs(wrapped(angles - (low + high) / 2, 2 * math.pi)) - (high - low) / 2


def _slack(template: ShapeTemplate) -> float:
    """How far a fit may err at the end of a range, in radians or as a share of the size."""
    return max(1 / template.radii[0], _LEAST_SLACK)
