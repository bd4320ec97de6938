"""Cameras, pipes and network streams."""

import csv
import gc
import json
import logging
import shutil
import signal
import ssl
import subprocess
import sys
import threading
import time
import traceback
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path
from types import SimpleNamespace

import av
import pytest
from cameras import MEDIAMTX, PASSWORD, Camera, free_port, http_camera, number_of, numbered, rtsp_camera
from hypothesis import given
from hypothesis import strategies as st
from support import command_line, run
from videos import moving_face, write_video

import handcraft as hc
from handcraft.core.addresses import public_address, without_passwords
from handcraft.io.live.packets import fresh_packets
from handcraft.io.live.reader import LiveFrames
from handcraft.io.live.source import live_source

SLOW_READER = """
import time, handcraft as hc
for frame in hc.read_video("-"):
    print(frame.number, flush=True)
    time.sleep({})
"""


def slowly(frames, camera, count):
    """The numbers that frames show to a reader that takes ten frames' time over each."""
    for frame in islice(frames, count):
        yield number_of(frame)
        until = camera.shown + 10
        while camera.shown < until:
            time.sleep(0.01)


def skips(numbers):
    return all(later > earlier for earlier, later in pairwise(numbers)) and numbers[-1] > numbers[0] + 4 * len(numbers)


@pytest.mark.parametrize("path", ["/mjpeg", "/ts"])
def test_a_slow_reader_skips_frames(path):
    with http_camera(camera := Camera()) as (address, _):
        assert skips(list(slowly(hc.read_video(address + path), camera, 6)))


@pytest.mark.parametrize(("keys", "kept"), [(1, [0, 29]), (12, [0, *range(24, 30)]), (100, list(range(30)))])
def test_a_slow_decoder_jumps_to_the_newest_key_frame(keys, kept):
    decoding, sent = threading.Event(), threading.Event()

    def packets():
        for at in range(30):
            yield SimpleNamespace(number=at, is_keyframe=at % keys == 0, stream=SimpleNamespace(type="video"))
            decoding.wait()
        sent.set()

    taken = [next(fresh := fresh_packets(av, packets()))]
    decoding.set()
    sent.wait()
    taken += fresh
    assert [packet.number for packet, _ in taken] == kept
    assert sum(1 + dropped for _, dropped in taken) == 30


def test_stream_takes_no_frame_ahead_and_lets_go(monkeypatch):
    taken, take, face = [], LiveFrames.__next__, hc.load("face")
    monkeypatch.setattr(LiveFrames, "__next__", lambda frames: taken.append(1) or take(frames))
    with http_camera(Camera(ground=moving_face(1)[0])) as (address, _):
        for count, found in enumerate(islice(face.stream(address + "/mjpeg"), 3), 1):
            assert (len(found), len(taken)) == (1, count)
        for reader in [thread for thread in threading.enumerate() if thread.name == "handcraft-live"]:
            reader.join(30)
            assert not reader.is_alive()


def test_skipped_frames_are_freed():
    gc.collect()
    gc.disable()
    try:
        with http_camera(camera := Camera(rate=1000)) as (address, _):
            frames = hc.read_video(address + "/mjpeg")
            assert any(number > 300 for number in slowly(frames, camera, None))
            assert sum(type(each) is hc.VideoFrame for each in gc.get_objects()) <= 4
    finally:
        gc.enable()


def test_a_lost_stream_is_connected_again():
    with http_camera(Camera(), per_connection=10) as (address, asked), pytest.warns(hc.HandcraftWarning) as said:
        frames = list(islice(hc.read_video(address + "/mjpeg", every=2), 12))
    assert len(asked) > 2
    assert all(a.number < b.number and a.time <= b.time and a.number // 2 < b.number // 2 for a, b in pairwise(frames))
    assert "reconnecting" in str(said[0].message)
    assert not any(PASSWORD in str(each.message) for each in said)


@pytest.mark.skipif(not MEDIAMTX, reason="needs the RTSP server mediamtx")
def test_rtsp_skips_frames_and_outlives_its_server(tmp_path):
    camera, port = Camera(), free_port()
    with pytest.warns(hc.HandcraftWarning, match=f"^rtsp://127.0.0.1:{port}/belt: (lost|connected again)"):
        with rtsp_camera(camera, tmp_path, port) as address:
            frames = hc.read_video(address)
            assert skips(list(slowly(frames, camera, 6)))
            with pytest.raises(hc.HandcraftError, match="refuses this user name and password"):
                next(hc.read_video(address.replace(PASSWORD, "wrong")))
        before = camera.shown
        with rtsp_camera(camera, tmp_path, port):
            assert any(number_of(frame) > before for frame in frames)
            frames.close()


@pytest.mark.parametrize(("format", "codec"), [("mpegts", "h264"), ("yuv4mpegpipe", "wrapped_avframe")])
def test_a_pipe_skips_frames_only_if_it_is_live(tmp_path, format, codec):
    def numbers(pause, feed):
        command = [sys.executable, "-c", SLOW_READER.format(pause)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as reader:
            feed(reader.stdin)
            return list(map(int, reader.communicate()[0].split()))

    Camera(rate=10_000).encode(str(tmp_path / "clip"), format, 250, codec)
    assert numbers(0.002, lambda pipe: pipe.write((tmp_path / "clip").read_bytes())) == list(range(250))
    live = numbers(0.2, lambda pipe: Camera().encode(pipe, format, 200, codec, flush_packets="1"))
    assert live[-1] == 199
    assert len(live) < 100


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_only_a_trusted_server_gets_the_password(tmp_path, monkeypatch):
    subject = "-subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
    make = f"openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out own.pem {subject}"
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(tmp_path / "own.pem", tmp_path / "key.pem")
    with http_camera(Camera(), tls=tls) as (address, asked):
        with pytest.raises(hc.HandcraftError, match="certificate"):
            next(hc.read_video(address + "/mjpeg"))
        assert not asked
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "own.pem"))
        assert next(hc.read_video(address + "/mjpeg")).pixels.shape == (96, 128, 3)


def test_a_silent_stream_counts_as_lost(monkeypatch):
    monkeypatch.setattr("handcraft.io.live.reader.SILENCE_SECONDS", 2)
    with http_camera(camera := Camera()) as (address, asked), pytest.warns(hc.HandcraftWarning) as said:
        next(frames := hc.read_video(address + "/mjpeg"))
        camera.rate = 1e-3
        mend = threading.Timer(0.5, setattr, [camera, "rate", 50])
        mend.start()
        assert any(len(asked) > 1 and len(said) > 1 for _ in frames)
    assert "no answer for 2 seconds" in str(said[0].message)


def test_recordings_lose_no_frame(tmp_path):
    clip = write_video(tmp_path / "clip.mp4", [numbered(at) for at in range(40)], movflags="faststart")
    with http_camera(Camera(), {"/clip.mp4": clip.read_bytes()}) as (address, _):
        frames = hc.read_video(address + "/clip.mp4")
        assert [time.sleep(0.005) or number_of(frame) for frame in frames] == list(range(40))
    with write_video(clip, moving_face(5)).open("rb") as file:
        lines = map(json.loads, run("detect", "face", "-", "--json", "--count", stdin=file).stdout.splitlines())
    assert [(line["frame"], line["time"], line["counts"]) for line in lines] == [
        (at, at / 25, {"face": 1}) for at in range(5)
    ]


def test_what_points_elsewhere_is_refused(tmp_path):
    clip = write_video(tmp_path / "clip.ts", moving_face(3))
    with http_camera(Camera(), files := {}) as (address, asked):
        files["/a.m3u8"] = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{address}/ts\n#EXT-X-ENDLIST\n".encode()
        files["/a.ffconcat"] = f"ffconcat version 1.0\nfile {clip.name}\n".encode()
        for path in *files, "/moved":
            with pytest.raises(hc.HandcraftError, match="refused"):
                next(hc.read_video(address + path))
        for content in files.values():
            done = run("detect", "face", "-", input=content.decode(), cwd=tmp_path)
            assert (done.returncode, done.stdout, "playlists are refused" in done.stderr) == (1, "", True)
        with pytest.raises(hc.HandcraftError, match="no such file"):
            hc.read_video(Path(address + "/mjpeg"))
        assert asked == [*files, "/moved"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_keeps_all_and_the_next_adds_to_it(tmp_path, classifier, stop):
    output = tmp_path / ("out.csv" if stop == signal.SIGINT else "out.jsonl")
    with http_camera(Camera()) as (address, _):
        source, printed = f"{address}/mjpeg?pwd={PASSWORD}", ""
        for _ in range(2):
            command = command_line("classify", classifier, source, "--json", "-o", output, "--draw", tmp_path / "drawn")
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
                printed += "".join(islice(process.stdout, 8))
                process.send_signal(stop)
                printed += process.stdout.read()
            assert process.returncode == (130 if stop == signal.SIGINT else 0), printed
            output.write_bytes(output.read_bytes() + b'"torn')
    lines = output.read_text("utf-8-sig").splitlines()[:-1]
    records = list(csv.DictReader(lines) if output.suffix == ".csv" else map(json.loads, lines))
    assert len(records) >= printed.count('"frame"') > 8
    assert {record["image"] for record in records} == {public_address(source)}
    assert [any(hc.read_video(video)) for video in (tmp_path / "drawn").iterdir()] == [True, True]
    assert PASSWORD not in printed + output.read_text() + str(list(tmp_path.rglob("*")))
    assert "exists and is not" in run("classify", classifier, classifier.parent / "boards", "-o", output).stderr


def test_no_error_or_log_shows_the_password(caplog):
    caplog.set_level(logging.NOTSET)
    av.logging.set_level(av.logging.TRACE)
    try:
        with http_camera(Camera()) as (address, _):
            assert next(hc.read_video(f"{address}/mjpeg?pwd={PASSWORD}")).number >= 0
            closed = f"admin:{PASSWORD}@127.0.0.1:{free_port()}"
            wrong = address.replace("admin", "guest"), address.replace(PASSWORD, f"{PASSWORD}/"), f"{address}/nothing"
            for source in *wrong, f"rtsp://{closed}", f"https://{closed}", f"rtmp://{closed}", Path(address):
                with pytest.raises(hc.HandcraftError) as caught:
                    next(hc.read_video(source))
                assert PASSWORD not in "".join(traceback.format_exception(caught.value)) + caplog.text
    finally:
        av.logging.set_level(None)


def test_an_address_in_the_wrong_place_is_not_repeated(tmp_path):
    with http_camera(Camera()) as (address, asked):
        for words in (
            ["detect", address, "face"],
            ["detect", "face", "a.jpg", address],
            ["detect", "face", address, "-o", "a.json"],
            ["duplicates", address, "--json"],
        ):
            done = run(*words, cwd=tmp_path)
            assert (done.returncode, PASSWORD in done.stdout + done.stderr) == (1, False)
        assert not asked


@given(
    st.text("/@:?#=&%;x", max_size=4),
    st.sampled_from(["a:{}@host/x", "host/x?u=a&p={}", "host:554/user=a_password={}_channel=1", "{}@host"]),
)
def test_a_password_is_hidden_wherever_it_is(marks, form):
    address = "rtsp://" + form.format(f"SECRET{marks}SECRET")
    assert "SECRET" not in public_address(address) + without_passwords(f"{Path(address)}: no such file")


def test_a_camera_is_opened_as_a_device(monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    camera = live_source("camera:987")
    assert (camera.location, camera.format) == (live_source("/dev/video987").location, "v4l2")
    with pytest.raises(hc.HandcraftError, match="camera:987: cannot read the camera: No such file"):
        next(hc.read_video("camera:987"))
    pattern = replace(camera, location="testsrc=size=64x48:rate=50,format=yuyv422,realtime", format="lavfi")
    assert next(LiveFrames(pattern, 1)).pixels.shape == (48, 64, 3)
