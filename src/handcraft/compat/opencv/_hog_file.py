"""A `HOGDescriptor` in OpenCV's files: XML, YAML or JSON."""

import re
from pathlib import Path
from typing import Any

from handcraft.compat.opencv._arguments import numbers
from handcraft.compat.opencv._hog_parameters import NAMES, Parameters, Svm
from handcraft.core.errors import HandcraftError
from handcraft.core.file_kinds import HOG_DESCRIPTOR
from handcraft.core.files import write_file
from handcraft.opencv.hog_file import WEIGHTS, hog_json, hog_xml, hog_yaml, read_nodes, xml_document

_OPTIONAL = ("gammaCorrection", "signedGradient")


def write_hog(path: Path, name: str, parameters: Parameters, svm: Svm | None) -> None:
    """The extension picks the format; as in OpenCV, an unknown one means YAML."""
    if path.suffix.lower() == ".gz":
        raise HandcraftError(f"{path}: compressed files are not supported; use .xml, .yml or .json")
    if name and not (isinstance(name, str) and re.fullmatch(r"[A-Za-z_][\w-]*", name, re.ASCII)):
        raise HandcraftError(f"objname must start with a letter and hold only letters, digits, - and _, not {name!r}")
    name = name or re.sub(r"^(?![A-Za-z_])|[^\w-]", "_", path.stem, flags=re.ASCII)
    values = {key: getattr(parameters, key) for key in NAMES} | {"winSigma": parameters.sigma}
    if svm is not None:
        values[WEIGHTS] = tuple(svm.listed.tolist())
    if path.suffix.lower() == ".xml":
        text = xml_document(hog_xml(name, values))
    else:
        text = (hog_json if path.suffix.lower() == ".json" else hog_yaml)(name, values)
    write_file(path, HOG_DESCRIPTOR, text.encode())


def read_hog(path: Path, name: str) -> tuple[Parameters, Svm | None] | None:
    """The node of that name, or else the first. None if the file has no such node."""
    nodes = read_nodes(path)
    node = nodes.get(name) if name else next(iter(nodes.values()), None)
    if not isinstance(node, dict):
        return None
    try:
        if missing := [key for key in NAMES if key not in node and key not in _OPTIONAL]:
            raise HandcraftError(f"it is not a HOGDescriptor file: it has no {missing[0]}")
        values: dict[str, Any] = {key: numbers(key, node[key]).squeeze().tolist() for key in NAMES if key in node}
        parameters = Parameters(**values)
        return parameters, parameters.svm(node.get(WEIGHTS))
    except HandcraftError as error:
        raise HandcraftError(f"{path}: {error}") from None
