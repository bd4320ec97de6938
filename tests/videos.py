"""Small videos for tests."""

from fractions import Fraction

import av
import numpy as np

import handcraft as hc
from handcraft.models.load import BUNDLED


def moving_face(count, size=(200, 160), step=2):
    """Frames in which the face moves left by `step` pixels each."""
    portrait = hc.read_image(BUNDLED / "astronaut.jpg")[::2, ::2]
    return [np.roll(portrait, -step * at, axis=1)[: size[1], : size[0]].copy() for at in range(count)]


def write_video(path, frames, rate=25, rotation=0, mirror=False, codec="h264", aspect=1, **options):
    with av.open(f"file:{path}", "w", options=options) as container:
        stream = container.add_stream(codec, rate, {"crf": "12"} if codec == "h264" else {})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.sample_aspect_ratio = Fraction(aspect)
        stream.codec_context.thread_type = "FRAME"
        if rotation or mirror:
            stream.set_display_rotation(rotation, hflip=mirror)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), "rgb24")))
        container.mux(stream.encode(None))
    return path
