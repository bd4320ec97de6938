"""Reading YAML that anyone may have written."""

from typing import Any

import yaml

from handcraft.core.errors import HandcraftError
from handcraft.core.files import PathLike
from handcraft.io.text import MAX_DEPTH, read_bytes

MAX_YAML_BYTES = 16 << 20
MAX_ALIASED = 1_000_000  # values and characters that all aliases together stand for
_LOADER: Any = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader


def read_yaml(path: PathLike) -> Any:
    """Tags are ignored and every value stays a string, so that classes named `no` or `007` stay as written."""
    content = read_bytes(path, MAX_YAML_BYTES).replace(b"%YAML:1.0", b"", 1)  # OpenCV's first line is not YAML
    try:
        _check_extent(content)
        return yaml.load(content, _LOADER)
    except (yaml.YAMLError, ValueError) as error:
        raise HandcraftError(f"{path}: cannot read the YAML: {' '.join(str(error).split())}") from None


def _check_extent(content: bytes) -> None:
    """The loader recurses, and whoever walks its result repeats every alias."""
    opened: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    total = aliased = 0
    for event in yaml.parse(content, _LOADER):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = total - start
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = size = 1 + len(event.value)
            total += size
        elif isinstance(event, yaml.AliasEvent):
            size = sizes.get(event.anchor, 0)  # the loader refuses an unknown or circular one
            total, aliased = total + size, aliased + size
        if len(opened) > MAX_DEPTH:
            raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
        if aliased > MAX_ALIASED:
            raise ValueError(f"its aliases stand for more than {MAX_ALIASED:,} characters")
