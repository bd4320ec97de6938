"""The few good views that a model keeps to show people: JPEG files, each with a view's planes one under the other."""

import io

import numpy as np
from PIL import Image

from handcraft.anomaly.framing import MOST_PIXELS
from handcraft.core.arguments import require
from handcraft.core.errors import HandcraftError
from handcraft.kernels.buffers import Array


def encode_example(planes: Array) -> Array:
    stream = io.BytesIO()
    Image.fromarray(planes.reshape(-1, planes.shape[2])).save(stream, "JPEG", quality=80)
    return np.frombuffer(stream.getvalue(), np.uint8)


def decode_example(file: Array, *, colour: bool) -> Array:
    try:
        picture = Image.open(io.BytesIO(file.tobytes()), formats=["JPEG"])
        require(picture.width * picture.height <= 3 * MOST_PIXELS, "it is too large")
        return np.asarray(picture.convert("L")).reshape(3 if colour else 1, -1, picture.width)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise HandcraftError(f"one of the model's good examples is damaged: {error}") from None
