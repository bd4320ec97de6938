"""A hook of mkdocs: the reference's commands, from the command line's own help."""

from collections.abc import Iterator
from html import escape
from typing import Any

import typer

from handcraft.cli.commands import app


def on_page_markdown(markdown: str, **_: object) -> str:
    return markdown.replace("<!-- commands -->", "\n".join(_sections(typer.main.get_command(app), "handcraft")))


def _sections(command: Any, name: str) -> Iterator[str]:
    if commands := getattr(command, "commands", None):
        for word, inner in commands.items():
            yield from _sections(inner, f"{name} {word}")
        return
    yield f"### `{name}`\n\n{command.help}\n\n| Argument | Default | Meaning |\n| --- | --- | --- |"
    for each in command.params:
        words = " ".join(each.opts) if each.param_type_name == "option" else each.name.upper()
        default = each.show_default if isinstance(each.show_default, str) else each.default or ""
        meaning = escape(each.help or each.metavar or "").replace("|", ", ").replace("\\", "\\\\")
        yield f"| `{words}` | {'required' if each.required else default} | {meaning} |"
    yield ""
