"""Reading, streaming over and annotating videos."""

import gc
import itertools
import json
import pickle
import subprocess
import sys
import threading

import av
import cv2
import numpy as np
import pytest
from support import run
from videos import moving_face, write_video

import handcraft as hc
from handcraft.kernels.threads import parallel_stream


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def difference(first, second):
    return np.abs(np.asarray(first).astype(int) - second).mean()


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "h264"),
        ("猫: 1.mkv", "h264"),
        ("a.avi", "mpeg4"),
        ("b.avi", "h264"),
        ("a.ts", "h264"),
        ("a.h264", "h264"),
    ],
)
def test_frames_come_in_order_with_their_times(tmp_path, name, codec):
    frames = moving_face(13)
    read = list(hc.read_video(write_video(tmp_path / name, frames, 20, codec=codec), every=3))
    assert [frame.number for frame in read] == [0, 3, 6, 9, 12]
    assert [frame.time for frame in read] == pytest.approx([0, 0.15, 0.3, 0.45, 0.6])
    assert [np.argmin([difference(frame, each) for each in frames]) for frame in read] == [0, 3, 6, 9, 12]


@pytest.mark.parametrize(("rotation", "mirror"), list(itertools.product((0, 90, 180, -90), (False, True))))
def test_a_phones_rotation_is_honoured(tmp_path, rotation, mirror):
    upright = moving_face(3)
    stored = [np.rot90(frame[:, ::-1] if mirror else frame, -rotation // 90) for frame in upright]
    path = write_video(tmp_path / "phone.mp4", stored, rotation=rotation, mirror=mirror)
    read = list(hc.read_video(path))
    assert [difference(*pair) < 5 for pair in zip(read, upright, strict=True)] == [True] * 3
    if not mirror:
        assert difference(read[0], cv2.VideoCapture(str(path)).read()[1][..., ::-1]) < 2


def test_the_command_gives_the_librarys_results_and_an_annotated_video(tmp_path):
    path = write_video(
        tmp_path / "clip.mov", [np.rot90(frame) for frame in moving_face(10)], rotation=-90, aspect="4/3"
    )
    found = lines(run("detect", "face", path, "--every", 3, "--json", "--draw", tmp_path / "out"))
    assert [(line["frame"], line["time"]) for line in found] == [(0, 0), (3, 0.12), (6, 0.24), (9, 0.36)]
    expected = hc.load("face").stream(frame.pixels for frame in hc.read_video(path, every=3))
    assert [line["detections"] for line in found] == [each.records() for each in expected]
    drawn = list(hc.read_video(tmp_path / "out" / "clip.mov.mp4"))
    assert [frame.time for frame in drawn] == [0, 0.12, 0.24, 0.36]
    assert drawn[0].pixel_aspect == 0.75
    for frame, line, plain in zip(drawn, found, moving_face(10)[::3], strict=True):
        [face] = line["detections"]
        x1, _, x2, y2 = map(round, face["box"])
        assert difference(frame.pixels[y2 - 1, x1:x2], plain[y2 - 1, x1:x2]) > 25
        assert difference(frame.pixels[y2 + 8 : -24], plain[y2 + 8 : -24]) < 8  # the count is drawn below


def test_a_folder_of_videos_and_images_is_classified_and_drawn(photos, classifier):
    write_video(photos / "one.mp4", moving_face(1))
    write_video(photos / "odd.avi", moving_face(3, (201, 151)), codec="ffv1")
    done = run("classify", classifier, "photos", "--json", "--draw", "out")
    assert [line.get("frame") for line in lines(done)] == [None] * 5 + [0, 1, 2, 0, None, None]
    assert [frame.pixels.shape for frame in hc.read_video("out/odd.avi.mp4")] == [(152, 202, 3)] * 3
    assert len(list(hc.read_video("out/one.mp4"))) == 1
    assert [each.label for each in hc.load(classifier).stream("photos/odd.avi")] == [
        line["label"] for line in lines(done)[5:8]
    ]


@pytest.mark.parametrize(("name", "options"), [("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {})])
def test_a_video_cut_short_gives_its_frames_and_then_an_error(tmp_path, name, options):
    noise = np.random.default_rng(0).integers(0, 256, (40, 64, 64, 3), np.uint8)
    path = write_video(tmp_path / name, noise, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    done = run("detect", "face", path, "--json")
    *frames, last = lines(done)
    assert done.returncode == 1
    assert [line["frame"] for line in frames] == list(range(len(frames)))
    assert len(frames) > 10
    assert name in last["error"]


def test_sound_that_outlasts_the_picture_is_no_damage(tmp_path):
    with av.open(tmp_path / "a.mp4", "w") as container:
        video, audio = container.add_stream("h264", 25, width=200, height=160), container.add_stream("aac", 8000)
        for frame in moving_face(5):
            container.mux(video.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 16000), np.float32), "fltp", "mono")
        sound.sample_rate = 8000
        container.mux([*video.encode(None), *audio.encode(sound), *audio.encode(None)])
    assert len(list(hc.read_video(tmp_path / "a.mp4"))) == 5


@pytest.mark.parametrize("content", [b"", b"not a video" * 99, b"ffconcat version 1.0\nfile other.mp4\n", None])
def test_what_is_no_video_is_named(tmp_path, content):
    write_video(tmp_path / "other.mp4", moving_face(2))
    if content is not None:
        (tmp_path / "bad.mp4").write_bytes(content)
    with pytest.raises(hc.HandcraftError, match=r"bad\.mp4"):
        list(hc.read_video(tmp_path / "bad.mp4"))


def test_without_the_extra_the_message_says_what_to_install(tmp_path):
    path = write_video(tmp_path / "a.mp4", moving_face(1))
    code = "import sys; sys.modules['av'] = None; from handcraft.cli.app import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "detect", "face", path], capture_output=True, text=True)
    assert done.returncode == 1
    assert "[video]" in done.stderr


def test_a_stream_is_lazy_and_safe_from_a_reused_buffer():
    frames, face, taken = moving_face(8, step=5), hc.load("face"), []

    def camera():
        buffer = np.empty_like(frames[0])
        for frame in itertools.cycle(frames):
            buffer[:] = frame
            taken.append(1)
            yield buffer

    hc.set_threads(3)
    found = list(itertools.islice(face.stream(camera()), 8))
    assert [each.records() for each in found] == [face.detect(frame).records() for frame in frames]
    assert len(taken) <= 8 + 7


def test_a_failing_source_still_gives_the_frames_before():
    def failing():
        yield from moving_face(3)
        raise OSError("unplugged")

    found = []
    with pytest.raises(OSError, match="unplugged"):
        found.extend(hc.load("face").stream(failing()))
    assert len(found) == 3


def test_a_stream_keeps_its_order_as_work_turns_light_and_heavy():
    def work(number):
        sum(range(200_000 * (number // 60 % 2)))
        return number, threading.current_thread() is threading.main_thread()

    hc.set_threads(3)
    numbers, by_the_caller = zip(*parallel_stream(work, range(240)), strict=True)
    assert numbers == tuple(range(240))
    assert not by_the_caller[0]


def test_no_frame_waits_for_the_garbage_collector(tmp_path):
    path = write_video(tmp_path / "a.mp4", moving_face(3), rotation=90)
    gc.collect()
    gc.disable()
    try:
        assert sum(frame.pixels.shape == (200, 160, 3) for frame in hc.read_video(path)) == 3
        assert not [each for each in gc.get_objects() if type(each) is av.VideoFrame]
    finally:
        gc.enable()


@pytest.mark.parametrize(("size", "matrix"), [((1280, 720), "ITU709"), ((640, 480), "ITU601")])
def test_untagged_colours_are_those_that_players_show(tmp_path, size, matrix):
    colour = np.full((size[1], size[0], 3), (30, 200, 60), np.uint8)
    planes = av.VideoFrame.from_ndarray(colour, "rgb24").reformat(format="yuv420p", dst_colorspace=matrix).to_ndarray()
    (tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W%d H%d F25:1\nFRAME\n" % size + planes.tobytes())
    frame = next(hc.read_video(tmp_path / "a.y4m"))
    np.testing.assert_allclose(frame.pixels[9, 9], colour[9, 9], atol=3)
    assert np.array_equal(pickle.loads(pickle.dumps(frame)).pixels, frame.pixels)


def test_a_deep_grey_video_with_a_title_in_latin_1_keeps_its_levels(tmp_path):
    with av.open(tmp_path / "a.mkv", "w") as file:
        file.metadata["title"] = "cam?ra"
        stream = file.add_stream("ffv1", 25)
        stream.codec_context.width, stream.codec_context.height, stream.codec_context.pix_fmt = 16, 16, "gray16le"
        frame = av.VideoFrame.from_ndarray(np.arange(29_000, 29_256, dtype=np.uint16).reshape(16, 16), "gray16le")
        file.mux([*stream.encode(frame), *stream.encode(None)])
    (tmp_path / "a.mkv").write_bytes((tmp_path / "a.mkv").read_bytes().replace(b"cam?ra", b"cam\xe9ra"))
    assert next(hc.read_video(tmp_path / "a.mkv")).pixels.ravel().tolist() == list(range(256))


def test_a_colour_space_that_ffmpeg_cannot_convert_is_named(tmp_path):
    with av.open(path := tmp_path / "odd.mkv", "w") as container:
        stream = container.add_stream("h264", 25, {"x264-params": "colormatrix=YCgCo"})
        stream.codec_context.width = stream.codec_context.height = 32
        container.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), "rgb24")))
        container.mux(stream.encode(None))
    with pytest.raises(hc.HandcraftError, match=r"odd\.mkv: FFmpeg cannot turn its frames into RGB"):
        np.asarray(next(hc.read_video(path)))
