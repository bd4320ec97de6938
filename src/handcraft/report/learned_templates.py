"""What each kind of detector looks for."""

from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw

from handcraft.core.registry import dispatch
from handcraft.detect.cascade.model import Cascade
from handcraft.detect.channels.model import SoftCascade
from handcraft.detect.hog.template import HogTemplate
from handcraft.detect.layouts import lbp_cells, rectangle_mask, template_blocks
from handcraft.features.hog.feature import block_cells
from handcraft.kernels.buffers import Array
from handcraft.models.two_stage_detector import TwoStageDetector
from handcraft.models.window_detector import WindowDetector
from handcraft.report.heat import tinted
from handcraft.report.panels import Panel, Row, fitted

_MOST_TEMPLATES, _FIRST_FEATURES = 24, 12
_SIDE, _STAR_SIDE = 168, 380
_EDGES = (f"edges at {(90 - 30 * step) % 180}°" for step in range(6))
_CHANNELS = ("brightness", "contrast", "detail", "gradient", *_EDGES, "red-green", "yellow-blue")


def detector_rows(model: WindowDetector, images: object = ()) -> Iterator[Row]:
    means = [log.mean for log in model.training.rounds] + [None] * len(model.templates)
    for template, mean in zip(model.templates[:_MOST_TEMPLATES], means, strict=False):
        ground = fitted(np.full(template.scorer.window[::-1], 150, np.uint8) if mean is None else mean, _SIDE)
        title, panels = dispatch("draw_scorer", template.scorer, ground)
        shown = [] if mean is None else [Panel(fitted(mean, max(panels[0].picture.size)), "mean positive")]
        yield Row(f"{template.label}: {title}", shown + panels)
    if len(model.templates) > _MOST_TEMPLATES:
        yield Row(f"{len(model.templates) - _MOST_TEMPLATES} more templates are not drawn")


def two_stage_rows(model: TwoStageDetector, images: object = ()) -> Iterator[Row]:
    means = [log.mean for log in model.training.rounds if log.mean is not None]
    ground = fitted(means[0] if means else np.full(model.proposer.cascade.window[::-1], 150, np.uint8), _SIDE)
    title, panels = channel_panels(model.proposer.cascade, ground)
    yield Row(f"Proposer: {title}", [Panel(ground, "mean object")] * bool(means) + list(panels))
    if namer := model.namer:
        shape, blank = namer.layout.shape, fitted(np.full(namer.layout.size[::-1], 150, np.uint8), _SIDE)
        weights = np.linalg.norm(namer.weights[:, : np.prod(shape)].reshape(-1, *shape), axis=1)
        named = list(zip(model.labels, weights, strict=True))[:_MOST_TEMPLATES]
        panels = [Panel(tinted(blank, each - each.min()), label) for label, each in named]
        yield Row("Namer: where in the straightened patch each class is told from the others", panels)


def hog_pictures(weights: Array, side: int) -> dict[str, Image.Image]:
    """Blocks of weights as strokes along their edges, on one scale for both signs."""
    signs = {"for": block_cells(weights.clip(min=0)), "against": block_cells(-weights.clip(max=0))}
    limit = max(*(cells.max() for cells in signs.values()), 1e-12)
    return {name: fitted(_strokes(cells / limit), side) for name, cells in signs.items()}


def _strokes(cells: Array, size: int = 64) -> Image.Image:
    picture = Image.new("L", (cells.shape[1] * size, len(cells) * size))
    pen = ImageDraw.Draw(picture)
    for row, column, which in sorted(np.ndindex(cells.shape), key=lambda at: cells[at]):
        angle = np.pi * (which + 0.5) / cells.shape[2]
        middle, reach = (np.array([column, row]) + 0.5) * size, 0.45 * size * np.array([np.sin(angle), -np.cos(angle)])
        pen.line([*(middle - reach), *(middle + reach)], int(255 * cells[row, column, which]), size // 14)
    return picture


def hog_panels(template: HogTemplate, ground: Image.Image) -> Row:
    stars = hog_pictures(template_blocks(template.weights), _STAR_SIDE)
    return Row("the edges that count for and against", [Panel(each, name) for name, each in stars.items()])


def channel_panels(scorer: SoftCascade, ground: Image.Image) -> Row:
    # A node that lies one level deeper is reached half as often.
    use = np.ptp(scorer.leaves.astype(float), axis=1)[:, None] * [4, 2, 2, 1, 1, 1, 1]
    cells = np.bincount(scorer.cells.ravel(), use.repeat(2), int(np.prod(scorer.shape)) + 1)[:-1].reshape(scorer.shape)
    limit, total = float(np.quantile(cells, 0.998)), max(cells.sum(), 1e-12)
    overall = cells.sum(axis=0)
    panels = [Panel(tinted(ground, overall - overall.min()), "all channels")] + [
        Panel(tinted(ground, plane, limit), f"{name}: {plane.sum() / total:.0%}")
        for name, plane in zip(_CHANNELS, cells, strict=False)
    ]
    return Row("the cells that the trees read, by the size of their votes", panels)


def cascade_panels(cascade: Cascade, ground: Image.Image) -> Row:
    shape, panels = cascade.window[::-1], []
    stages = np.repeat(np.arange(len(cascade.stage_ends)) + 1, cascade.stage_sizes)
    for node, stage in enumerate(stages[:_FIRST_FEATURES]):
        signs = np.zeros(shape)
        if cascade.method == "lbp":
            for index, cell in enumerate(lbp_cells(cascade.rectangles[node, 0])):
                signs[rectangle_mask(shape, cell.tolist(), tilted=False)] = 1 if index == 4 else -1 + 0.4 * (index % 2)
        else:
            for rectangle, weight in zip(cascade.rectangles[node], cascade.weights[node], strict=True):
                signs += weight * rectangle_mask(shape, rectangle, tilted=cascade.tilted[node])
            signs = np.sign(signs)
        panels.append(Panel(tinted(ground, signs, 1.5), f"feature {node + 1}, in stage {stage}"))
    return Row("the first features of the cascade", panels)
