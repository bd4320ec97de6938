"""`handcraft inspect`."""

from handcraft.cli.common import console
from handcraft.cli.results import Model


def inspect(model: Model) -> None:
    """Show what a model is, and what it was trained on."""
    from handcraft.models.load import load

    console().print("\n".join(load(model).describe()), soft_wrap=True)
