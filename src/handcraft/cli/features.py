"""`handcraft features`: a table of vectors with their file names."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from handcraft.cli.common import Bits, Cluster, Images, Threads, numbers, say
from handcraft.core.arguments import one_of, whole_number
from handcraft.core.errors import HandcraftError
from handcraft.core.files import check_output
from handcraft.features.registry import FEATURES, default_settings, feature_class

_WORDS = {"true": True, "false": False, "none": None}


def features(
    name: Annotated[str, typer.Argument(help=f"One of {', '.join(FEATURES)}.")],
    inputs: Images,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write: .npz or .csv.")],
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A setting, such as radius=1,2 or cell=8x8. Repeatable."),
    ] = None,
    size: Annotated[str | None, typer.Option(metavar="WxH", help="Resize every image first.")] = None,
    bits: Bits = None,
    cluster: Cluster = None,
    threads: Threads = None,
) -> None:
    """Write each image's feature vector, with its file name."""
    from handcraft.batch.jobs import Describe
    from handcraft.batch.outcomes import Input, Outcome, outcomes
    from handcraft.cli.run.screen import Screen
    from handcraft.cluster import workers
    from handcraft.io.listing import Listing
    from handcraft.io.vectors import VECTORS, write_vectors
    from handcraft.kernels.buffers import Array

    check_output(output, VECTORS)
    feature = _make_feature(name, settings or [])
    paths = Listing(inputs)
    if size is None:
        sides = _common_size(feature, paths)
    else:
        width, height = (whole_number("--size", side, 1, 30_000) for side in numbers("--size", size, "WxH"))
        sides = width, height

    def readable(results: Iterable[Outcome]) -> Iterator[tuple[str, Array]]:
        for path, record, answer, starts_file in results:
            screen.advance(files=starts_file, frames="frame" in record)
            if answer is None:
                screen.error(record["error"] if str(path) in record["error"] else f"{path}: {record['error']}")
            else:
                yield f"{path}#{record['frame']}" if "frame" in record else str(path), record["vector"]

    with workers(cluster) as spread, Screen(len(paths)) as screen:
        results = outcomes(map(Input, paths), Describe(feature, sides, bits), spread, 1)
        count, length = write_vectors(output, readable(results))
    say(f"Wrote {count:,} of {count + screen.errors:,} images to {output}, with {length:,} values each.")
    if screen.errors:
        raise typer.Exit(1)


def _make_feature(name: str, settings: list[str]) -> Any:
    kind, chosen = feature_class(name), {}
    for setting in settings:
        key, equals, text = setting.partition("=")
        if not equals:
            raise HandcraftError(f"--set takes NAME=VALUE, not {setting!r}")
        key = key.strip().replace("-", "_")
        one_of(f"a setting of {name}", key, default_settings(kind))
        chosen[key] = _value(text)
    return kind(**chosen)


def _value(text: str) -> Any:
    """A number, a word, or several with commas or, between whole numbers, x."""
    text = text.strip("()[] ")
    if "," in text:
        return tuple(_value(part) for part in text.split(",") if part.strip())
    if "x" in text and all(part.isdecimal() for part in text.split("x")):
        return tuple(map(int, text.split("x")))
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return _WORDS.get(text.lower(), text)


def _common_size(feature: Any, paths: Iterable[Path]) -> tuple[int, int] | None:
    """The commonest size, if the images' own sizes would give vectors of several lengths."""
    from handcraft.io.images import read_header

    if feature.common_side is None:
        return None
    sizes: Counter[tuple[int, int]] = Counter()
    for path in paths:
        with suppress(HandcraftError):  # it is named when its turn comes
            sizes[read_header(path).size] += 1
    if len(sizes) < 2:
        return None
    width, height = sizes.most_common(1)[0][0]
    say(f"The images differ in size, so all are resized to {width}x{height}; --size chooses another size.")
    return width, height
