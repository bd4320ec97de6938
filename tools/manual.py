"""For the reference: a hook of mkdocs that lists the commands from their help, and an extension of griffe."""

from collections.abc import Iterator
from html import escape
from typing import Any

import griffe
import typer

from handcraft.cli.commands import app


class Examples(griffe.Extension):
    """Only under the plural are `>>>` lines shown as code."""

    def on_instance(self, *, obj: griffe.Object, **_: object) -> None:
        if obj.docstring:
            obj.docstring.value = obj.docstring.value.replace("Example:\n    >>>", "Examples:\n    >>>")


def on_page_markdown(markdown: str, **_: object) -> str:
    return markdown.replace("<!-- commands -->", "\n".join(_sections(typer.main.get_command(app), "handcraft")))


def _sections(command: Any, name: str) -> Iterator[str]:
    if commands := getattr(command, "commands", None):
        for word, inner in commands.items():
            yield from _sections(inner, f"{name} {word}")
        return
    yield f"### `{name}`\n\n{command.help}\n\n| Argument | Default | Meaning |\n| --- | --- | --- |"
    for each in command.params:
        words = each.opts[0] if each.param_type_name == "option" else each.name.upper()
        value = f" *{each.metavar.replace('|', ', ')}*" if each.metavar else ""
        default = each.show_default if isinstance(each.show_default, str) else each.default
        default = "required" if each.required else "" if default is None or default is False else default
        meaning = escape(each.help or "").replace("\\", "\\\\")
        yield f"| `{words}`{value} | {default} | {meaning} |"
    yield ""
