"""Users' text as CSV cells that no spreadsheet takes for a formula."""

import os

BYTE_ORDER_MARK = "\ufeff"  # without it, spreadsheets misread names that are not ASCII


def file_cell(name: str) -> str:
    """A name that could pass for a formula or a number gets ./ in front, and so still names the same file."""
    plain = name[0].isalpha() or name.startswith((os.sep, f".{os.sep}", f"..{os.sep}"))
    return text_cell(name if plain else f".{os.sep}{name}")


def text_cell(text: str) -> str:
    formula = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return '"' + "'" * formula + text.replace('"', '""') + '"'


def csv_line(cells: list[str]) -> bytes:
    return (",".join(cells) + "\n").encode(errors="backslashreplace")
