"""Reading XML that anyone may have written."""

import re
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from handcraft.core.errors import HandcraftError
from handcraft.core.files import PathLike
from handcraft.io.text import MAX_DEPTH, read_bytes

MAX_XML_BYTES = 256 << 20
_PROLOGUE = re.compile(rb"(\xef\xbb\xbf)?\s*(<\?xml\s[^>]*>)?((?:\s*+<!--.*?-->)*+)", re.DOTALL)


def read_xml(path: PathLike, limit: int = MAX_XML_BYTES) -> Element:
    """The root element. Absurd nesting and declarations that multiply the text are refused when they are met."""
    builder, depth = TreeBuilder(), 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > MAX_DEPTH:
            raise ValueError(f"elements are nested more than {MAX_DEPTH} deep")
        builder.start(tag, attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    def refuse(*_: Any) -> None:
        raise ValueError("it declares entities or attribute lists, which are not allowed")

    content = _without_leading_comments(read_bytes(path, limit))
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = parser.AttlistDeclHandler = refuse
    try:
        parser.Parse(content, True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise HandcraftError(f"{path}: cannot read the XML: {error}") from None
    return builder.close()


def _without_leading_comments(content: bytes) -> bytes:
    """Licences above OpenCV's cascades hold `--`, which XML forbids in a comment. Their line breaks are kept."""
    found = _PROLOGUE.match(content)
    assert found  # every part is optional
    mark, declaration, _ = found.groups(b"")
    return mark + declaration + b"\n" * (found[0].count(b"\n") - declaration.count(b"\n")) + content[found.end() :]
