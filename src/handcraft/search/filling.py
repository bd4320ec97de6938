"""Learning an index's tables from a sample of its images, and describing all the images into them."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from handcraft.cluster import Executor
from handcraft.core.errors import HandcraftError
from handcraft.core.files import is_path
from handcraft.core.progress import Progress
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import chunks, parallel_stream
from handcraft.search.pictures import dead_leaves
from handcraft.search.sources import file_stamp, fingerprint, read_reduced
from handcraft.search.tables import Table

SAMPLE = 200  # images to learn from
_FEWEST_PICTURES = 16
_BATCH = 2048


class Described(NamedTuple):
    places: list[int]  # of the readable sources, in the order of the rows
    stamps: Array  # (n, 3): the file's size and time of change, and the pixels' fingerprint
    batches: dict[str, list[Table]]  # each starts with the table that was given
    faults: list[str]


def learn_tables(
    kinds: Mapping[str, type[Table]], sources: Sequence[Any], seed: int, bits: int | None, **settings: object
) -> dict[str, Table]:
    def attempt(place: int) -> Array | None:
        try:
            return read_reduced(sources[place], bits)
        except HandcraftError:  # it is reported when its turn comes to be described
            return None

    random = np.random.default_rng(seed)
    read = parallel_stream(attempt, random.permutation(len(sources)).tolist())
    pictures = list(islice((pixels for pixels in read if pixels is not None), SAMPLE))
    # Generated pictures let a vocabulary be learned even from one image, or from blank ones.
    pictures += [dead_leaves(random) for _ in range(max(_FEWEST_PICTURES - len(pictures), 2))]
    return {name: kind.learn(pictures, seed, **settings) for name, kind in kinds.items()}


def describe_sources(
    tables: Mapping[str, Table],
    sources: Sequence[Any],
    total: int,
    seed: int,
    bits: int | None,
    spread: Executor,
    progress: Progress,
) -> Described:
    """The sources are taken in a shuffled order, so that a table may learn from its first batch how to shrink."""
    order = np.random.default_rng(seed).permutation(len(sources)).tolist()
    batches, places, stamps, faults = {name: [table] for name, table in tables.items()}, [], [], {}
    files = list(map(file_stamp, sources))  # before reading, so that a change meanwhile shows next time
    empty = {name: table.after([], np.zeros(0, int)) for name, table in tables.items()}  # a worker needs no rows
    outcomes = spread(partial(_describe, empty, bits), (sources[place] for place in order))
    for batch in chunks(len(order), _BATCH):
        descriptions = []
        for place, outcome in zip(order[batch], outcomes, strict=False):
            if isinstance(outcome, HandcraftError):
                faults[place] = str(outcome) if is_path(sources[place]) else f"image {place}: {outcome}"
                continue
            places.append(place)
            stamps.append((*files[place], outcome[0]))
            descriptions.append(outcome[1])
            progress.status(f"Described {len(places):,} of {len(sources):,} images")
        for name, parts in batches.items():
            parts.append(parts[-1].holding([description[name] for description in descriptions], total))
    return Described(places, np.array(stamps, np.int64).reshape(-1, 3), batches, [faults[at] for at in sorted(faults)])


def _describe(tables: Mapping[str, Table], bits: int | None, source: Any) -> tuple[int, dict[str, Any]]:
    pixels = read_reduced(source, bits)
    return fingerprint(pixels), {name: table.describe(pixels) for name, table in tables.items()}
