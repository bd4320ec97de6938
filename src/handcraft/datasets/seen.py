"""What a model keeps of its training images, so that evaluation can recognise them and their near-copies."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from handcraft.datasets.copies.signatures import SIGNATURE_BYTES, near_copies
from handcraft.datasets.dataset import Sample
from handcraft.kernels.buffers import Array


def remembered(samples: Sequence[Sample]) -> dict[str, Any]:
    """A model's fields `image_hashes` and `image_signatures`."""
    hashes = np.array([int(sample.fingerprint, 16) for sample in samples if sample.fingerprint], np.uint64)
    signatures = np.frombuffer(b"".join(sorted({sample.signature for sample in samples})), np.int8)
    return {"image_hashes": np.unique(hashes), "image_signatures": signatures.reshape(-1, SIGNATURE_BYTES)}


def seen_in_training(samples: Sequence[Sample], hashes: Array, signatures: Array) -> Array:
    """Which samples are training images of a model with those fields, or near-copies of them."""
    known = {f"{value:016x}" for value in hashes.tolist()}
    seen = np.array([sample.fingerprint in known for sample in samples], bool)
    surveyed = np.flatnonzero([sample.thumbnail is not None for sample in samples])
    if len(signatures) and len(surveyed):
        thumbnails = np.array([samples[index].thumbnail for index in surveyed.tolist()])
        seen[surveyed[near_copies(thumbnails, signatures).images]] = True
    return seen
