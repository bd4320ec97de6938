"""From surveyed images to samples: what only the whole set can tell, which is their depth and their sources."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from handcraft.datasets.copies.signatures import near_copies, signatures_of
from handcraft.datasets.copies.sources import find_sources
from handcraft.datasets.dataset import Label, Sample
from handcraft.datasets.notes import Notes
from handcraft.datasets.survey import Survey
from handcraft.image.depth import Bits, check_bits, choose_bits, describe_bits, overriding
from handcraft.kernels.buffers import Array


class Listed(NamedTuple):
    """An image that has not been opened yet."""

    name: str
    image: Path | Array
    label: Label = ""
    group: str = ""
    mask: Path | None = None


def surveyed_samples(listed: Sequence[Listed], surveys: Sequence[Survey], notes: Notes, bits: Bits) -> list[Sample]:
    """Samples without boxes. `bits` overrides the depth of the deep ones."""
    if not listed:
        return []
    scale, samples = check_bits(bits) or choose_bits(survey.levels for survey in surveys), []
    if bits and any(survey.levels and survey.levels.declared not in (None, bits) for survey in surveys):
        scale = overriding(bits)
    for each, survey in zip(listed, surveys, strict=True):
        if survey.levels and scale and not bits:
            notes.add(f"Deep images read as {describe_bits(scale)}, judging by the whole set", each.name)
        sample = Sample(size=survey.header.size, source="", colour=survey.colour, **each._asdict())
        samples.append(replace(sample, fingerprint=survey.fingerprint, bits=scale if survey.levels else None))
    thumbnails = np.array([survey.thumbnail for survey in surveys])
    signatures = signatures_of(thumbnails)
    sources, lookalikes = find_sources(samples, near_copies(thumbnails, signatures, own=True), notes)
    return [
        replace(
            sample, source=samples[source].name, thumbnail=thumbnail, signature=b"" if alike else signature.tobytes()
        )
        for sample, source, thumbnail, signature, alike in zip(
            samples, sources, thumbnails, signatures, lookalikes, strict=True
        )
    ]
