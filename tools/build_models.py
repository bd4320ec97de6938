"""Rebuild the bundled detectors from the public data sets: `make models`."""

import argparse
import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from handcraft.cli.progress import ConsoleProgress
from handcraft.datasets.dataset import Sample
from handcraft.datasets.folds import hold_out
from handcraft.datasets.read import read_backgrounds, read_dataset
from handcraft.datasets.seen import remembered
from handcraft.detect.channels.turning import mirrored_cascade
from handcraft.detect.detections import areas, intersections
from handcraft.detect.frame import WindowLayout
from handcraft.detect.geometry import shape_boxes, upright_rectangles
from handcraft.evaluation.boxes import score_detections
from handcraft.image.grey import to_grey
from handcraft.models.load import BUNDLED
from handcraft.train.crops.sheets import lay_out
from handcraft.train.detect.channels import ChannelLearner
from handcraft.train.detect.collage import paste_crops, tile_small
from handcraft.train.detect.enough import distinct_windows
from handcraft.train.detect.job import Material
from handcraft.train.detect.learner import Setting
from handcraft.train.detect.objects import objects_of
from handcraft.train.detect.refiner import train_refiner
from handcraft.train.detect.run import TrainingRun
from handcraft.train.detect.scenes import Scenes
from handcraft.train.detect.symmetry import IDENTITY, MIRROR
from handcraft.train.detect.validation import calibrate
from handcraft.train.detect.views import View
from handcraft.train.detect.windows import SAMPLE_MEMORY
from handcraft.train.two_stage.photos import Photo

DATA = Path(os.environ.get("HANDCRAFT_DATA", Path(__file__).parents[2] / "shared" / "data"))
NOTICE = "Its training data is for research only, so this model is not under the MIT licence: see LICENSE-MODELS."
TILT = 35  # degrees


# All three of the face's templates must fit 128 kB of a microcontroller's flash.
class UprightFace(ChannelLearner):
    trees = 1088, 1088


class TiltedFace(ChannelLearner):
    jitter = ChannelLearner.jitter._replace(angle=7)
    trees = 768, 768
    refines = False


class Person(ChannelLearner):
    trees = 2048, 2048
    refines = False  # a crop's box is not as wide as its person, so boxes are fitted to the street photos alone


def train(kind, view, material, progress, rounds=None):
    setting = Setting(Scenes(False, 1), SAMPLE_MEMORY, rounds, progress, distinct_windows(material.mining))
    run = TrainingRun(kind, [view], material, setting, seed=0)
    run.train()
    return run.detector()


def view_of(label, samples, frame, smallest, tilt=0):
    """`smallest` is the height of the smallest object that is sought."""
    scales = smallest / frame.object[1], 1e6
    return View(label, frame, scales, 0.3, objects_of(samples, label), np.array([IDENTITY, MIRROR]), tilt)


def plain_photos():
    return [*read_backgrounds(DATA / "backgrounds").samples, *read_backgrounds(DATA / "scenes/train").samples]


def face_material(random):
    training, held_out = hold_out(read_dataset(DATA / "faces/crops", labels="face").samples, 400, random)
    plain, spare = hold_out(plain_photos(), 150, random)
    # Clothes, hands and parts of faces are mistaken for faces, and no background shows them.
    people = read_dataset(DATA / "people/crops").samples
    bodies = tile_small([Sample(each.name, each.pixels()[62:], (96, 98), "") for each in people], False, random)
    mining = plain + 2 * bodies + paste_crops(training, plain, False, random, zoom=2.5)
    return Material(training, held_out, mining, paste_crops(held_out, spare, False, random), pasted=True)


def upright_face(material, progress):
    view = view_of("face", material.training, WindowLayout((24, 24), (31, 31)), 28.8)
    return train(UprightFace, view, material, progress)


def tilted_face(material, progress):
    """A smaller window, which is scanned on fewer and smaller levels."""
    # A turned window reaches beyond its crop, whose repeated edge would give the face away.
    crops = [
        Photo(crop, upright_rectangles(crop.boxes), np.zeros(1, int), crop.boxes[:0]) for crop in material.training
    ]
    sheets = [labelled(sheet) for sheet in lay_out(crops, material.mining[:500], False, np.random.default_rng(0))]
    view = view_of("face", sheets, WindowLayout((20, 20), (25, 25)), 38, TILT)
    return train(TiltedFace, view, material._replace(training=sheets, validation=[]), progress)


def labelled(sheet):
    boxes, flags = shape_boxes(sheet.rectangles, 1), np.zeros(len(sheet.classes), bool)
    return replace(sheet.sample, boxes=boxes, labels=("face",) * len(boxes), ignored=flags, crowds=flags)


def face(progress, random):
    material = face_material(random)
    return joined_face(upright_face(material, progress), tilted_face(material, progress), material)


def joined_face(upright, tilted, material):
    """Most heads are upright, so a tilted template needs a little more evidence, and may spend less time."""
    level = replace(upright.templates[0], scales=(30 / 31, 1e6))
    left = replace(hastened(tilted.templates[0], -65), calibration=(1.8, 5.0))
    right = replace(left, scorer=mirrored_cascade(left.scorer))
    (log,) = tilted.training.rounds
    rounds = [*upright.training.rounds, log, replace(log, mean=log.mean[:, ::-1])]
    model = replace(upright, templates=(level, left, right), training=replace(upright.training, rounds=rounds))
    return finished(model, material, "faces/crops", "upright crops pasted on backgrounds (real scenes are harder)")


def hastened(template, least):
    """With its rejection thresholds raised to `least`, but for the last, from which evidence is counted."""
    *early, last = template.scorer.rejection_thresholds
    return replace(
        template, scorer=replace(template.scorer, rejection_thresholds=np.r_[np.maximum(early, least), last])
    )


def finished(model, material, data, where):
    found = [model.detect(scene.pixels(), threshold=0) for scene in material.validation]
    result = score_detections(found, material.validation, threshold=model.threshold)
    training = replace(
        model.training,
        data=data,
        images=len(material.training),
        objects=sum(int((~sample.ignored).sum()) for sample in material.training),
        backgrounds=len({sample for sample in material.mining if not len(sample.boxes)}),
        seed=0,
        validation=result.summary(),
        verdict=f"Validation on {result.overall.objects:,} held-out {where}: average precision "
        f"{result.average_precision:.3f}, precision {result.precision:.3f}, recall {result.recall:.3f}",
        notice=NOTICE,
    )
    # Signatures of so many images would be several times the model's size.
    hashes = remembered([*material.training, *material.mining])["image_hashes"]
    return replace(model, training=training, image_hashes=hashes)


def mixed(crops, count, random):
    """New people, from the top of one and the legs of another. Clothes come light or dark, so some are inverted."""
    pixels, made = [to_grey(crop.pixels()) for crop in crops], []
    for top, bottom in random.integers(len(crops), size=(count, 2)):
        share = ((np.arange(160) - random.uniform(55, 95)) / 12 + 0.5).clip(0, 1)[:, None]
        legs = 255 - pixels[bottom] if random.random() < 0.15 else pixels[bottom]
        made.append(replace(crops[top], image=np.rint(pixels[top] * (1 - share) + legs * share).astype(np.uint8)))
    return made


def with_bystanders(photo, model):
    """Many people in the street photos have no box. What a model finds away from the boxes is not learned from."""
    found = model.detect(photo.pixels(), threshold=0.4).boxes
    found = found[(intersections(found, photo.boxes) < 0.5 * areas(found)[:, None]).all(axis=1)]
    flags = np.r_[photo.ignored, np.ones(len(found), bool)]
    boxes = np.vstack([photo.boxes, found])
    return replace(photo, boxes=boxes, labels=("person",) * len(boxes), ignored=flags, crowds=flags, outlines=())


def person(progress, random):
    crops = read_dataset(DATA / "people/crops", labels="person", object_box=(30.5, 32, 35, 96)).samples
    photos, held_out = hold_out(read_dataset(DATA / "people/street").samples, 60, random)
    unseen = {Path(photo.name).stem for photo in held_out}  # a crop's name is its photo's and a letter
    crops, plain = [crop for crop in crops if Path(crop.name).stem[:-1] not in unseen], plain_photos()
    frame = WindowLayout((36, 76), (22.6, 62))
    first = train(Person, view_of("person", crops, frame, 77), Material(crops, [], plain, held_out), progress, 3)
    photos = [with_bystanders(photo, first) for photo in photos]
    progress.note(f"{sum(photo.ignored.sum() for photo in photos)} places without a box may hold people")
    training = crops + mixed(crops, 4000, random) + 5 * photos
    view = replace(view_of("person", training, frame, 77), overlap=0.35)
    model = train(Person, view, Material(training, [], plain + 3 * photos, []), progress)
    refiner = train_refiner(view, objects_of(photos, "person"), Scenes(False, 1), random)
    model = replace(model, templates=(replace(hastened(model.templates[0], -100), refiner=refiner),))
    material = Material(crops + photos, held_out, plain, held_out)
    (template,) = calibrate(model, held_out, pasted=False)[0].templates
    middle, slope = template.calibration  # about half of what counted as false there is a person without a box
    model = replace(model, templates=(replace(template, calibration=(middle - np.log(2) / slope, slope)),))
    return finished(model, material, "people/crops and people/street", "people in street photos")


if __name__ == "__main__":
    builders = {"face": face, "person": person}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(builders)}; all by default")
    for name in parser.parse_args().names or builders:
        with ConsoleProgress() as progress:
            model = builders[name](progress, np.random.default_rng(0))
            progress.note(model.training.verdict)
        model.save(BUNDLED / f"{name}.hcm")
