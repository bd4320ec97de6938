"""Stand-ins for cameras, on loopback. Each frame shows its own number, so that a reader's lag can be seen."""

import base64
import io
import itertools
import json
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import numpy as np
from PIL import Image

PASSWORD = "s3cret"
MEDIAMTX = shutil.which("mediamtx")
_BITS = 16


def numbered(number, size=(128, 96), ground=None):
    pixels = np.zeros((size[1], size[0], 3), np.uint8) if ground is None else ground.copy()
    pixels[:8, : 8 * _BITS] = 255 * (number >> np.arange(_BITS) & 1).repeat(8)[:, None]
    return pixels


def number_of(pixels):
    return int((np.asarray(pixels)[4, 4 : 8 * _BITS : 8, 0] > 127) @ (1 << np.arange(_BITS)))


class Camera:
    """Frames at a steady rate. `shown` is the number of the latest."""

    def __init__(self, rate=50, **picture):
        self.rate, self.picture, self.shown, self.stopped = rate, picture, -1, threading.Event()

    def frames(self, count=None):
        start = time.monotonic()
        for at in itertools.islice(itertools.count(), count):
            if self.stopped.wait(start + at / self.rate - time.monotonic()):
                return
            self.shown += 1
            yield numbered(self.shown, **self.picture)

    def encode(self, target, format, count=None, codec="h264", **options):
        settings = {"preset": "ultrafast", "tune": "zerolatency", "g": "15"} if codec == "h264" else {}
        with suppress(av.FFmpegError, OSError), av.open(target, "w", format, options) as container:
            stream = container.add_stream(codec, min(self.rate, 60), settings)
            stream.codec_context.height, stream.codec_context.width = numbered(0, **self.picture).shape[:2]
            for pixels in self.frames(count):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
            container.mux(stream.encode(None))

    @contextmanager
    def running(self, *arguments, **options):
        thread = threading.Thread(target=self.encode, args=arguments, kwargs=options)
        thread.start()
        try:
            yield
        finally:
            self.stopped.set()
            thread.join()
            self.stopped.clear()


@contextmanager
def http_camera(camera, files=None, per_connection=None, tls=None):
    """Gives its address and the paths asked for. /mjpeg and /ts are live; `files` has the other paths' content."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] != "Basic " + base64.b64encode(f"admin:{PASSWORD}".encode()).decode():
                return self.start(401, {"WWW-Authenticate": 'Basic realm="camera"', "Content-Length": 0})
            asked.append(path := self.path.partition("?")[0])
            with suppress(OSError):
                self.answer(path)

        def answer(self, path):
            if path == "/mjpeg":
                self.start(200, {"Content-Type": "multipart/x-mixed-replace; boundary=frame"})
                for pixels in camera.frames(per_connection):
                    Image.fromarray(pixels).save(jpeg := io.BytesIO(), "JPEG")
                    head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % jpeg.tell()
                    self.wfile.write(head + jpeg.getvalue() + b"\r\n")
            elif path == "/ts":
                self.start(200, {})
                camera.encode(self.wfile, "mpegts", per_connection, flush_packets="1")
            elif path == "/moved":
                self.start(302, {"Location": "/mjpeg", "Content-Length": 0})
            elif path in (files or {}):
                self.start(200, {"Content-Length": len(files[path])})
                self.wfile.write(files[path])
            else:
                self.start(404, {"Content-Length": 0})

        def start(self, status, headers):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True) if tls else server.socket
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"http{'s' * bool(tls)}://admin:{PASSWORD}@127.0.0.1:{server.server_port}", asked
        finally:
            camera.stopped.set()
            server.shutdown()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def rtsp_camera(camera, folder, port):
    """MediaMTX with digest authentication, and the camera publishing H.264 to it. Gives its address."""
    rights = [{"action": "publish"}, {"action": "read"}]
    settings = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False) | {
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": ["tcp"],
        "rtspAuthMethods": ["digest"],
        "authInternalUsers": [{"user": "admin", "pass": PASSWORD, "permissions": rights}],
        "paths": {"belt": {}},
    }
    (folder / "server.yml").write_text(json.dumps(settings))
    address = f"rtsp://admin:{PASSWORD}@127.0.0.1:{port}/belt"
    with subprocess.Popen([MEDIAMTX, "server.yml"], cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert any("[RTSP]" in line for line in server.stdout)
            with camera.running(address, "rtsp", rtsp_transport="tcp"):
                assert any("is publishing" in line for line in server.stdout)
                yield address
        finally:
            server.kill()
