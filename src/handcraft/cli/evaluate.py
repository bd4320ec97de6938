"""`handcraft evaluate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from handcraft.cli.common import Json, Threads, console, say, table

if TYPE_CHECKING:
    from handcraft.evaluation.boxes import DetectorEvaluation
    from handcraft.evaluation.classes import ClassifierEvaluation

_WIDEST_MATRIX = 20  # classes


def evaluate(
    model: Annotated[str, typer.Argument(help="A bundled model's name, a model file or an OpenCV cascade.")],
    data: Annotated[Path, typer.Argument(help="An annotated set or class folders. Its test split is used, if any.")],
    iou: Annotated[float, typer.Option(help="The overlap at which a detection is right.")] = 0.5,
    report: Annotated[Path | None, typer.Option(help="Write a page of curves and mistakes to this .html file.")] = None,
    as_json: Json = False,
    threads: Threads = None,
) -> None:
    """Measure a model on annotated or labelled images."""
    from handcraft.evaluation.evaluate import evaluate as measure
    from handcraft.report.output import PAGE, check_output

    if report:
        check_output(report, PAGE, [model, data])
    result = measure(model, data, iou=iou)
    if as_json:
        print(json.dumps(result.summary()))
    elif hasattr(result, "confusion"):
        _show_classes(result)
    else:
        show_evaluation(result)
    if report:
        result.save_report(report)
        say(f"Wrote {report}")


def _show_classes(result: "ClassifierEvaluation") -> None:
    split = f" of the {result.split} split" if result.split else ""
    console().print(
        f"Accuracy {result.accuracy:.3f} on {result.confusion.sum()} images{split}; "
        f"the mean of the classes' recalls is {result.mean_accuracy:.3f}\n"
    )
    narrow = len(result.labels) <= _WIDEST_MATRIX
    headings = [str(number + 1) for number in range(len(result.labels))] if narrow else ["Taken for"]
    classes = table("Class", "Images", "Recall", *headings)
    recalls = result.recalls
    for index, (label, row) in enumerate(zip(result.labels, result.confusion, strict=True)):
        if label in recalls:
            mistakes = [f"{result.labels[other]} ({row[other]})" for other in row.nonzero()[0] if other != index]
            cells = [str(count or ".") for count in row] if narrow else [", ".join(mistakes)]
            classes.add_row(f"{index + 1} {label}", str(row.sum()), f"{recalls[label]:.3f}", *cells)
        else:
            classes.add_row(f"{index + 1} {label}", "0")
    console().print(classes)
    console().print("\nConfusion: each row is a true class, and counts what its images were taken for.\n")
    changes = table("Change", "Accuracy")
    for change, accuracy in result.robustness.items():
        changes.add_row(change, f"{accuracy:.3f}")
    console().print(changes)


def show_evaluation(result: "DetectorEvaluation") -> None:
    summary = result.summary()
    rates = summary["recall_by_false_positives_per_image"]
    figures = table("Class", "Objects", "AP", "Precision", "Recall", *(f"R@{rate}" for rate in rates))
    for label, row in summary["classes"].items():
        figures.add_row(label, *_cells(row))
    if len(summary["classes"]) > 1:
        figures.add_section()
        figures.add_row("all", *_cells(summary))
    split = f" of the {result.split} split" if result.split else ""
    console().print(f"AP {result.average_precision:.3f} at IoU {result.iou:g}, on {summary['images']} images{split}\n")
    console().print(figures)
    console().print(f"\nPrecision and recall are at the model's threshold, {result.threshold:.3g}.")
    console().print("R@x is the recall at x false positives per image.")


def _cells(row: dict[str, Any]) -> list[str]:
    shares = row["average_precision"], row["precision"], row["recall"]
    return [str(row["objects"]), *(f"{x:.3f}" for x in (*shares, *row["recall_by_false_positives_per_image"].values()))]
