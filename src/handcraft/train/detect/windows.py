"""Training a sliding-window detector: a template for each shape of each class."""

from dataclasses import replace
from typing import Any

from handcraft.detect.template import describe_sizes
from handcraft.kernels.buffers import round_up
from handcraft.train.detect.cascade import HaarLearner, LbpLearner
from handcraft.train.detect.channels import ChannelLearner
from handcraft.train.detect.enough import distinct_windows
from handcraft.train.detect.hog import HogLearner
from handcraft.train.detect.job import Job, Trained, TrainingInterrupted, divide_material
from handcraft.train.detect.learner import Setting, WindowLearner
from handcraft.train.detect.objects import objects_of
from handcraft.train.detect.run import TrainingRun
from handcraft.train.detect.scenes import Scenes
from handcraft.train.detect.symmetry import MIRROR, with_symmetries
from handcraft.train.detect.views import View, WindowRule, plan_views

LEARNERS: dict[str, type[WindowLearner]] = {
    "haar": HaarLearner,
    "lbp": LbpLearner,
    "hog": HogLearner,
    "channels": ChannelLearner,
}
SAMPLE_MEMORY = 900 << 20  # bytes, shared by all views


def train_windows(job: Job, method: str) -> Trained:
    kind = LEARNERS[method]
    views, scenes = _plan(job, kind.rule)
    mined = [*(() if job.dataset.crops else job.dataset.samples), *(job.backgrounds.samples if job.backgrounds else ())]
    setting = Setting(scenes, SAMPLE_MEMORY // len(views), job.stages, job.progress, distinct_windows(mined))
    run = TrainingRun(kind, views, divide_material(job), setting, job.seed)
    try:
        run.train()
    except KeyboardInterrupt:
        if not any(learner.scorer for learner in run.learners):
            raise
        raise TrainingInterrupted(replace(run.detector(), image_side=job.image_side)) from None
    return Trained(replace(run.detector(), image_side=job.image_side), run.evaluation)


def _plan(job: Job, rule: WindowRule) -> tuple[list[View], Scenes]:
    dataset, window = (
        job.dataset,
        job.window and tuple(max(rule.least, round_up(side, rule.multiple)) for side in job.window),
    )
    options: dict[str, Any] = {
        "crops": dataset.crops,
        "window": window,
        "turning": job.rotations,
        "progress": job.progress,
    }
    views = [
        view for label in job.labels for view in plan_views(label, objects_of(dataset.samples, label), rule, **options)
    ]
    scenes = Scenes(job.colour, min(view.scales[0] for view in views))
    views = with_symmetries(views, scenes)
    for view in views:
        job.progress.note(_describe(view))
    return views, scenes


def _describe(view: View) -> str:
    (width, height), sizes = view.frame.window, describe_sizes(view.frame, view.scales)
    mirrored = "mirrored" if (view.symmetries == MIRROR).all(axis=(1, 2)).any() else "not mirrored"
    turned = ", at any angle" if view.frame.turning else ", flipped and turned" if len(view.symmetries) > 2 else ""
    objects = f"{len(view.objects.boxes):,} objects scaled to a {width}×{height} window"
    return f"{view.label}: {objects}, {mirrored}{turned}; scans {sizes}"
