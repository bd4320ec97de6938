"""The list of commands."""

import typer

from handcraft.cli import (
    classify,
    demo,
    detect,
    evaluate,
    explain,
    export,
    features,
    fetch,
    inspect,
    label,
    search,
    train_anomaly,
    train_detector,
)

app = typer.Typer(
    help="Classical image recognition: train detectors and classifiers in seconds, on a CPU.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
train = typer.Typer(help="Train a detector, a classifier or an anomaly detector.", no_args_is_help=True)
train.command("detector")(train_detector.train_detector)
train.command("classifier")(classify.train)
train.command("anomaly")(train_anomaly.train_anomaly)
app.command()(demo.demo)
app.command()(label.label)
app.add_typer(train, name="train")
app.command()(detect.detect)
app.command()(classify.classify)
app.command()(search.index)
app.command()(search.search)
app.command()(search.duplicates)
app.command()(evaluate.evaluate)
app.command()(features.features)
app.command()(inspect.inspect)
app.command()(explain.explain)
app.command()(export.export)
app.command()(fetch.fetch)
