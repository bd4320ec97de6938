"""The files of OpenCV's `HOGDescriptor`, for the export and for the drop-in."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from handcraft.io.text import read_bytes, read_json
from handcraft.io.xml import MAX_XML_BYTES, read_xml

_TYPE = "opencv-object-detector-hog"
WEIGHTS = "SVMDetector"


def xml_document(body: str, comment: str = "") -> str:
    """OpenCV refuses a file with anything before the declaration."""
    return "\n".join(filter(None, ['<?xml version="1.0"?>', comment, "<opencv_storage>", body, "</opencv_storage>\n"]))


def hog_xml(name: str, values: Mapping[str, Any]) -> str:
    """The element for `xml_document`. `values` are numbers and tuples of them, under OpenCV's names."""
    body = "".join(f"  <{key}>{_text(value, ' ', '{}')}</{key}>\n" for key, value in values.items())
    return f'<{name} type_id="{_TYPE}">\n{body}</{name}>'


def hog_json(name: str, values: Mapping[str, Any]) -> str:
    body = "".join(f',\n    "{key}": {_text(value, ", ", "[ {} ]")}' for key, value in values.items())
    return f'{{\n  "{name}": {{\n    "type_id": "{_TYPE}"{body}\n  }}\n}}\n'


def hog_yaml(name: str, values: Mapping[str, Any]) -> str:
    body = "".join(f"   {key}: {_text(value, ', ', '[ {} ]')}\n" for key, value in values.items())
    return f"%YAML:1.0\n---\n{name}: !!{_TYPE}\n{body}"


def read_nodes(path: Path) -> dict[str, Any]:
    """The top nodes of an XML, JSON or YAML file, by name."""
    from handcraft.io.yaml import read_yaml

    first = read_bytes(path, MAX_XML_BYTES).removeprefix(b"\xef\xbb\xbf").lstrip()[:1]
    if first == b"<":
        return {node.tag: {item.tag: " ".join(item.itertext()).split() for item in node} for node in read_xml(path)}
    nodes = read_json(path) if first == b"{" else read_yaml(path)
    return nodes if isinstance(nodes, dict) else {}


def _text(value: Any, separator: str, brackets: str) -> str:
    if not isinstance(value, tuple):
        return repr(value) if isinstance(value, float) else str(int(value))
    items = [f"{item:.8e}" if isinstance(item, float) else str(item) for item in value]
    lines = (separator.join(items[start : start + 4]) for start in range(0, len(items), 4))
    return brackets.format(f"{separator.strip()}\n       ".join(lines))
