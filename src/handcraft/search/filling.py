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
from handcraft.search.sources import fingerprint, read_reduced
from handcraft.search.tables import Table

SAMPLE = 200  # images to learn from
_FEWEST_PICTURES = 16
_BATCH = 2048
Outcome = tuple[int, dict[str, Any]]  # an image's fingerprint, and its description for each table


class Described(NamedTuple):
    places: list[int]  # of the readable sources, in the order of the rows
    stamps: Array  # (n, 3): the file's size and time of change, and the pixels' fingerprint
    batches: dict[str, list[Table]]  # each starts with the table that was given
    faults: list[str]


class Learned(NamedTuple):
    tables: Mapping[str, Table]
    described: Mapping[int, Outcome]  # of the sources that were learned from, by their places


def learn_tables(
    kinds: Mapping[str, type[Table]], sources: Sequence[Any], seed: int, bits: int | None, **settings: object
) -> Learned:
    def attempt(place: int) -> tuple[int, Array] | None:
        try:
            return place, read_reduced(sources[place], bits)
        except HandcraftError:  # it is reported when its turn comes to be described
            return None

    random = np.random.default_rng(seed)
    read = list(islice(filter(None, parallel_stream(attempt, random.permutation(len(sources)).tolist())), SAMPLE))
    pictures = [pixels for _, pixels in read]
    # Generated pictures let a vocabulary be learned even from one image, or from blank ones.
    pictures += [dead_leaves(random) for _ in range(max(_FEWEST_PICTURES - len(pictures), 2))]
    learned = {name: kind.learn(pictures, seed, **settings) for name, kind in kinds.items()}
    described = {
        place: (fingerprint(pixels), {name: descriptions[row] for name, (_, descriptions) in learned.items()})
        for row, (place, pixels) in enumerate(read)
    }
    return Learned({name: table for name, (table, _) in learned.items()}, described)


def describe_sources(
    learned: Learned,
    sources: Sequence[Any],
    files: Sequence[tuple[int, int]],
    total: int,
    seed: int,
    bits: int | None,
    spread: Executor,
    progress: Progress,
) -> Described:
    """The sources are taken in a shuffled order, so that a table may learn from its first batch how to shrink.

    `files` are their stamps from before any was read, so that a change meanwhile shows next time.
    """
    (tables, known), order = learned, np.random.default_rng(seed).permutation(len(sources)).tolist()
    batches, places, stamps, faults = {name: [table] for name, table in tables.items()}, [], [], {}
    empty = {name: table.after([], np.zeros(0, int)) for name, table in tables.items()}  # a worker needs no rows
    outcomes = spread(partial(_describe, empty, bits), (sources[place] for place in order if place not in known))
    for batch in chunks(len(order), _BATCH):
        descriptions = []
        for place in order[batch]:
            outcome = known.get(place) or next(outcomes)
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


def _describe(tables: Mapping[str, Table], bits: int | None, source: Any) -> Outcome:
    pixels = read_reduced(source, bits)
    return fingerprint(pixels), {name: table.describe(pixels) for name, table in tables.items()}
