"""Reading XML that anyone may have written."""

import re
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from handcraft.data.text import read_bytes
from handcraft.errors import HandcraftError
from handcraft.files import PathLike

_MAX_DEPTH = 64
_PROLOGUE = re.compile(rb"(\xef\xbb\xbf)?\s*(<\?xml\s[^>]*>)?((?:\s*+<!--.*?-->)*+)", re.DOTALL)


def read_xml(path: PathLike) -> Element:
    """The root element. Entity declarations and absurd nesting are refused as soon as they are met."""
    builder, depth = TreeBuilder(), 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > _MAX_DEPTH:
            raise ValueError(f"elements are nested more than {_MAX_DEPTH} deep")
        builder.start(tag, attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    def refuse_entity(*_: Any) -> None:
        raise ValueError("it declares entities, which are not allowed")

    content = _without_leading_comments(read_bytes(path))
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, refuse_entity
    try:
        parser.Parse(content, True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise HandcraftError(f"{path}: cannot read the XML: {error}") from None
    return builder.close()


def _without_leading_comments(content: bytes) -> bytes:
    """Licences above OpenCV's cascades hold `--`, which XML forbids in a comment. Their line breaks are kept."""
    found = _PROLOGUE.match(content)
    assert found  # every part is optional
    mark, declaration, comments = found.groups(b"")
    return mark + declaration + b"\n" * comments.count(b"\n") + content[found.end() :]
