"""Pictures of an anomaly detector's maps, and the page of its evaluation."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from handcraft.anomaly.examples import decode_example
from handcraft.anomaly.result import Inspection, to_level, to_scores
from handcraft.core.errors import HandcraftError
from handcraft.datasets.inspected import flaw_kind, is_flawed
from handcraft.evaluation.anomalies import AnomalyEvaluation, Judged
from handcraft.io.images import ImageLike, load_image
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import parallel_map
from handcraft.models.anomaly_detector import AnomalyDetector
from handcraft.report.draw import draw_outline
from handcraft.report.fonts import font_of
from handcraft.report.gallery import MOST_SHOWN, Exhibit, data_uri
from handcraft.report.panels import Panel, Row, fitted

_RED = (235, 30, 20)
_COVER = 80  # of 255: the flaw must show through
_SIDE = 280
_CATCHES = 12


def heated(ground: Image.Image, result: Inspection) -> Image.Image:
    """The map over an RGB picture of the whole image: red from just under the threshold, or a strong peak."""
    least, peak = to_level(result.threshold), float(result.levels.max())
    low, high = to_scores(np.array([max(least - 3, least + 0.25 * (peak - least) - 3), max(least + 2, peak)]))
    cover = (result.map_at(ground.size) - np.float32(low)) * np.float32(_COVER / max(high - low, 1e-6))
    return Image.composite(
        Image.new("RGB", ground.size, _RED), ground, Image.fromarray(cover.clip(0, _COVER).astype(np.uint8))
    )


def draw_inspection(result: Inspection, image: ImageLike | Image.Image) -> Image.Image:
    """The image, which may be shrunk, with the map, boxes around the flaws, and the verdict."""
    ground = Image.fromarray(load_image(image)).convert("RGB")
    picture, zoom = heated(ground, result), np.divide(ground.size, result.size)
    unit = max(min(max(picture.size) / 640, picture.height / 100), 1)
    text, font = f"{'anomalous' if result.anomalous else 'good'} {result.score:.2f}", font_of(round(12 * unit))
    pen = ImageDraw.Draw(picture)
    for corners in result.detections.corners * zoom:
        draw_outline(pen, corners, "#ff1744", round(2 * unit))
    if picture.height >= 48:
        top = picture.height - 16 * unit
        pen.rectangle(
            (0, top, font.getlength(text) + 6 * unit, picture.height), "#ff5252" if result.anomalous else "#00e676"
        )
        pen.text((3 * unit, top + 8 * unit), text, "black", font, "lm")
    return picture


def inspection_html(result: Inspection) -> str:
    """For a notebook. It has no picture if the image is no longer at hand."""
    text, source = f"<p>{'Anomalous' if result.anomalous else 'Good'}: score {result.score:.3f}</p>", result.source
    with suppress(HandcraftError):
        if (image := source.path if source.pixels is None else source.pixels) is not None:
            picture = draw_inspection(result, fitted(load_image(image), min(max(result.size), 1000)))
            return f'<img alt="The map of anomalies" style="max-width:100%" src="{data_uri(picture)}">{text}'
    return text


def anomaly_rows(model: AnomalyDetector, images: Iterable[ImageLike]) -> Iterator[Row]:
    """What `draw_model` shows."""
    views = [decode_example(each, colour=model.framing.colour) for each in model.examples]
    yield Row("Good images, as the model sees them", [Panel(fitted(planes_to_pixels(view), _SIDE)) for view in views])
    if model.judge.attention:
        yield Row("How much each place counts", [Panel(fitted(model.judge.attention.most, _SIDE))])


def planes_to_pixels(planes: Array) -> Array:
    """The reverse of `image.planes.to_planes`."""
    if len(planes) == 1:
        return np.asarray(planes[0])
    weights = np.array([[0.299, 0.587, 0.114], [0.5, -0.5, 0], [0.25, 0.25, -0.5]])
    return np.asarray(
        ((np.moveaxis(planes, 0, 2) - np.array([0, 128, 128])) @ np.linalg.inv(weights).T).clip(0, 255), np.uint8
    )


def anomaly_page(result: AnomalyEvaluation) -> tuple[str, dict[str, Any]]:
    good, flawed = (np.array([each.score for each in part]) for part in (result.good, result.flawed))
    cuts = np.append(np.inf, np.unique(np.append(good, flawed))[::-1])
    rates = [100 - 100 * np.sort(part).searchsorted(cuts) / max(len(part), 1) for part in (good, flawed)]
    missed = len(flawed) - result.caught
    return "anomaly.html", {
        "curve": " ".join(f"{x:.1f},{100 - y:.1f}" for x, y in zip(*rates, strict=True)),
        "missed": _gallery(result, result.flawed[:missed], MOST_SHOWN),
        "alarms": _gallery(result, result.good[: result.false_alarms], MOST_SHOWN),
        "caught": _gallery(result, result.flawed[missed:], _CATCHES),
        "advice": list(_advice(result)),
    }


def _gallery(result: AnomalyEvaluation, images: Sequence[Judged], most: int) -> dict[str, Any]:
    def shown(judged: Judged) -> tuple[Exhibit, str]:
        sample, model = judged.sample, result.model
        caption = f"{flaw_kind(sample) if is_flawed(sample) else 'good'}, scored {judged.score:.2f}"
        exhibit = Exhibit(sample.image, None, sample.name, caption)
        with suppress(HandcraftError):  # the file may have gone since
            if isinstance(model, AnomalyDetector):
                pixels = load_image(sample.image, model.bits)
                found = model.detect(pixels, threshold=result.threshold)
                return exhibit, data_uri(draw_inspection(found, fitted(pixels, _SIDE)))
        return exhibit, ""

    return {"count": len(images), "shown": parallel_map(shown, images[:most])}


def _advice(result: AnomalyEvaluation) -> Iterator[str]:
    if result.false_alarms > max(0.05 * len(result.good), 1):
        yield "Look at the false alarms. If they are good, add images like them to the training images."
    weak = [kind for kind, own in result.kinds.items() if own["caught"] < 0.8 * own["images"]]
    if weak:
        yield f"Add flawed images to the training data, with masks or boxes if you have them: {', '.join(weak)}."
    if result.caught_by_false_alarms.get("0.05", 0) > result.caught / max(len(result.flawed), 1) + 0.1:
        yield "A lower threshold would catch many more: train with a larger --false-alarms, or with more good images."
    if not result.flawed or not result.good:
        yield "Test on both good and flawed images: put them in folders called good and bad."
    elif len(result.good) < 150:
        yield f"Test on more good images: with {len(result.good)}, one false alarm is {1 / len(result.good):.1%}."
