"""What the name of a live source means, and how FFmpeg is to open it."""

import os
import re
import sys
from dataclasses import dataclass, field
from typing import Literal

from handcraft.core.addresses import ADDRESS, public_address
from handcraft.core.errors import HandcraftError

SILENCE_SECONDS = 10  # after which a connection counts as lost
# A playlist, whatever it is called, would make FFmpeg open other files and addresses.
CONTAINERS = "mov,matroska,avi,mpeg,mpegts,mpegvideo,asf,flv,ogg,h264,hevc,mjpeg,yuv4mpegpipe,mxf,dv"
_STREAMED = {"format_whitelist": CONTAINERS + ",nut,mpjpeg,jpeg_pipe,png_pipe,ppm_pipe,pgm_pipe,bmp_pipe"}
_CAMERA = re.compile(r"camera:(.+)|(/dev/(?:video\d+|v4l/.+))")
_HOST = re.compile(r"([^/?#]*@)?([\w.-]+|\[[\da-fA-F:.]+\])(:\d{1,5})?([/?#]\S*)?")


@dataclass(frozen=True)
class LiveSource:
    """A camera, standard input or a network stream. Only `name` may be shown or stored."""

    kind: Literal["camera", "pipe", "network"]
    name: str
    location: str = field(repr=False)
    format: str | None
    options: dict[str, str]

    def __str__(self) -> str:
        return self.name


def live_source(given: object) -> LiveSource | None:
    """None for a file. Only text can name a live source: a `Path` is always a file, as are those found in folders."""
    if not isinstance(given, str):
        return None
    if given == "-":
        return LiveSource("pipe", "-", "fd:", None, {**_STREAMED, "protocol_whitelist": "fd"})
    if (camera := _CAMERA.fullmatch(given)) and not (os.path.isfile(given) or os.path.isdir(given)):  # noqa: PTH112, PTH113
        return _camera(given, camera[1] or camera[2])
    address = ADDRESS.match(given)
    return _network(address[1].lower(), given[address.end() :], public_address(given)) if address else None


def _camera(name: str, device: str) -> LiveSource:
    location, format, options = {
        "darwin": (f"{device}:none", "avfoundation", {"framerate": "30"}),
        "win32": (f"video={device}", "dshow", {}),
    }.get(sys.platform, (f"/dev/video{device}" if device.isdecimal() else device, "v4l2", {}))
    return LiveSource("camera", name, location, format, options)


def _network(scheme: str, rest: str, name: str) -> LiveSource:
    import ssl

    if scheme not in ("rtsp", "rtsps", "http", "https"):
        raise HandcraftError(f"{name}: an address must start with rtsp://, rtsps://, http:// or https://")
    if not _HOST.fullmatch(rest) or not rest.isprintable():
        raise HandcraftError(
            f"{scheme}://...: the address is not of the form {scheme}://USER:PASSWORD@HOST:PORT/PATH. "
            "In a password, write / ? # as %2F %3F %23"
        )
    options, protocols = {"timeout": str(SILENCE_SECONDS * 1_000_000)}, f"{scheme},tcp"
    if scheme.endswith("s"):
        authorities = ssl.get_default_verify_paths().cafile
        options |= {"tls_verify": "1", "ca_file": authorities} if authorities else {"tls_verify": "1"}
        protocols += ",tls,httpproxy"
    if scheme.startswith("http"):
        options |= {**_STREAMED, "protocol_whitelist": protocols, "max_redirects": "0"}
        return LiveSource("network", name, f"{scheme}://{rest}", None, options)
    # Over UDP, packets are lost whenever the model keeps the processor busy.
    options |= {"protocol_whitelist": f"{protocols},rtp,udp", "rtsp_flags": "prefer_tcp"}
    return LiveSource("network", name, f"{scheme}://{rest}", "rtsp", options | {"allowed_media_types": "video"})
