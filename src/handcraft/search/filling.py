"""Learning an index's tables from a sample of its images, and describing all the images into them."""

from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from handcraft.errors import HandcraftError
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import chunks, parallel_stream
from handcraft.progress import Progress
from handcraft.search.pictures import dead_leaves
from handcraft.search.sources import file_stamp, fingerprint, is_path, read_reduced
from handcraft.search.tables import Table

SAMPLE = 200  # images to learn from
_FEWEST_PICTURES = 16
_BATCH = 2048


class Described(NamedTuple):
    places: list[int]  # of the readable sources, in the order of the rows
    stamps: Array  # (n, 3): the file's size and time of change, and the pixels' fingerprint
    batches: dict[str, list[Table]]  # each starts with the table that was given
    faults: list[str]


def learn_tables(kinds: Mapping[str, type[Table]], sources: Sequence[Any], seed: int) -> dict[str, Table]:
    def attempt(place: int) -> Array | None:
        try:
            return read_reduced(sources[place])
        except HandcraftError:  # it is reported when its turn comes to be described
            return None

    random = np.random.default_rng(seed)
    read = parallel_stream(attempt, random.permutation(len(sources)).tolist())
    pictures = list(islice((pixels for pixels in read if pixels is not None), SAMPLE))
    # Generated pictures let a vocabulary be learned even from one image, or from blank ones.
    pictures += [dead_leaves(random) for _ in range(max(_FEWEST_PICTURES - len(pictures), 2))]
    return {name: kind.learn(pictures, seed) for name, kind in kinds.items()}


def describe_sources(
    tables: Mapping[str, Table], sources: Sequence[Any], total: int, seed: int, progress: Progress
) -> Described:
    """The sources are taken in a shuffled order, so that a table may learn from its first batch how to shrink."""
    order = np.random.default_rng(seed).permutation(len(sources)).tolist()
    batches, places, stamps, faults = {name: [table] for name, table in tables.items()}, [], [], {}
    describe = _describer(tables, sources)
    for batch in chunks(len(order), _BATCH):
        descriptions = []
        for place, outcome in zip(order[batch], parallel_stream(describe, order[batch]), strict=True):
            if isinstance(outcome, str):
                faults[place] = outcome
                continue
            places.append(place)
            stamps.append(outcome[0])
            descriptions.append(outcome[1])
            progress.status(f"Described {len(places):,} of {len(sources):,} images")
        for name, parts in batches.items():
            parts.append(parts[-1].holding([description[name] for description in descriptions], total))
    return Described(places, np.array(stamps, np.int64).reshape(-1, 3), batches, [faults[at] for at in sorted(faults)])


def _describer(tables: Mapping[str, Table], sources: Sequence[Any]) -> Callable[[int], Any]:
    def describe(place: int) -> Any:
        source = sources[place]
        stamp = file_stamp(source)  # before reading, so that a change meanwhile shows next time
        try:
            pixels = read_reduced(source)
        except HandcraftError as error:
            return str(error) if is_path(source) else f"image {place}: {error}"
        return (*stamp, fingerprint(pixels)), {name: table.describe(pixels) for name, table in tables.items()}

    return describe
