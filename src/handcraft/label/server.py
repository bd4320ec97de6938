"""Serving the page on loopback."""

import secrets
import socket

import uvicorn

from handcraft.core.errors import HandcraftError
from handcraft.label.guard import LOOPBACK, Guard
from handcraft.label.learner import Learner
from handcraft.label.proposals import Proposer
from handcraft.label.routes import make_app


class PageServer:
    """It listens as soon as it is made, so `address` can be opened before `run` is called. Port 0 is any free one."""

    def __init__(self, learner: Learner, port: int = 0) -> None:
        try:
            self._socket = socket.create_server((LOOPBACK, port))
        except OSError as error:
            raise HandcraftError(f"cannot listen on port {port}: {error.strerror}; give another --port") from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer waits 40 ms
        token, port = secrets.token_hex(16), self._socket.getsockname()[1]
        self.address = f"http://{LOOPBACK}:{port}/?token={token}"
        app = Guard(make_app(learner, Proposer(learner.store), token), token, port)
        config = uvicorn.Config(
            app, ws="none", lifespan="off", log_config=None, log_level="error", timeout_graceful_shutdown=2
        )
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Until Ctrl-C, or `stop` from another thread."""
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True
