"""`handcraft detect` with an anomaly detector."""

from dataclasses import dataclass

from PIL import Image

from handcraft.batch.jobs import SIDES, DetectOptions, Fields, ModelJob
from handcraft.core.arguments import require
from handcraft.core.registry import dispatch
from handcraft.kernels.buffers import Array
from handcraft.models.anomaly_detector import AnomalyDetector


@dataclass(frozen=True, kw_only=True)
class Inspect(ModelJob):
    """A row for each image, with its worst flaw. The JSON line has all of them."""

    model: AnomalyDetector
    threshold: float
    count: bool

    @property
    def columns(self) -> tuple[str, ...]:
        return "score", "anomalous", *("count",) * self.count, *SIDES

    @property
    def finds_boxes(self) -> bool:
        return True

    def rows(self, fields: Fields) -> list[Fields]:
        flaws = fields["detections"]
        return [{"count": len(flaws), **dict(zip(SIDES, flaws[0]["box"] if flaws else (), strict=False))}]

    def judge(self, pixels: Array) -> tuple[Fields, Image.Image | None]:
        result = self.model.detect(pixels, threshold=self.threshold)
        flaws = result.detections.records()
        counts = {"counts": {self.labels[0]: len(flaws)}} if self.count else {}
        fields = {"score": round(result.score, 6), "anomalous": bool(result.anomalous), "detections": flaws, **counts}
        return fields, dispatch("draw", result, pixels) if self.draws else None


def inspect_job(model: AnomalyDetector, options: DetectOptions, draws: bool) -> Inspect:
    require(options.min_size is options.max_size is None, "--min-size and --max-size are not for anomaly detectors")
    require(options.region is None, "an anomaly detector keeps the --region that it was trained with")
    return Inspect(model=model, threshold=model.checked_threshold(options.threshold), count=options.count, draws=draws)
