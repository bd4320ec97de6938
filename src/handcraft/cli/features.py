"""`handcraft features`: a table of vectors with their file names."""

from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from handcraft.cli.common import Threads, numbers, say
from handcraft.errors import HandcraftError, one_of, whole_number
from handcraft.features.catalogue import FEATURES, default_settings, feature_class
from handcraft.files import check_writable
from handcraft.kernels.threads import parallel_stream

_WORDS = {"true": True, "false": False, "none": None}
_ANY_SIZE = ("LBP", "ColorHistogram")  # their length does not follow the image's size
_SIZE_SETTINGS = {"HOG": "size", "Haar": "window"}  # with which those features resize images themselves


def features(
    name: Annotated[str, typer.Argument(help=f"One of {', '.join(FEATURES)}.")],
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Images, or folders of them.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write: .npz or .csv.")],
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A setting, such as radius=1,2 or cell=8x8. Repeatable."),
    ] = None,
    size: Annotated[str | None, typer.Option(metavar="WxH", help="Resize every image first.")] = None,
    threads: Threads = None,
) -> None:
    """Write each image's feature vector, with its file name."""
    from handcraft.data.images import read_image
    from handcraft.data.listing import expand_inputs
    from handcraft.data.vectors import SUFFIXES, write_vectors
    from handcraft.image.smooth_resize import smooth_resize

    one_of("the output's extension", output.suffix.lower(), SUFFIXES)
    check_writable(output)
    feature = _make_feature(name, settings or [])
    paths = expand_inputs(inputs)
    if size is None:
        sides = list(_common_size(feature, paths) or ())
    else:
        sides = [whole_number("--size", side, 1, 30_000) for side in numbers("--size", size, "WxH")]

    def describe(path: Path) -> Any:
        try:
            return feature(smooth_resize(read_image(path), (sides[0], sides[1])) if sides else path)
        except HandcraftError as error:
            return str(error) if str(path) in str(error) else f"{path}: {error}"

    names, vectors = [], []
    for path, result in zip(paths, parallel_stream(describe, paths), strict=True):
        if isinstance(result, str):
            say(f"error: {result}")
        else:
            names.append(str(path))
            vectors.append(result)
    if not vectors:
        raise HandcraftError("no image could be described, so nothing was written")
    write_vectors(output, names, vectors)
    say(f"Wrote {len(vectors):,} of {len(paths):,} images to {output}, with {len(vectors[0]):,} values each.")
    if len(vectors) < len(paths):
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


def _common_size(feature: Any, paths: list[Path]) -> tuple[int, int] | None:
    """The commonest size, if the images' own sizes would give vectors of several lengths."""
    from handcraft.data.images import read_header

    kind = type(feature).__name__
    if kind in _ANY_SIZE or (kind in _SIZE_SETTINGS and getattr(feature, _SIZE_SETTINGS[kind])):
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
