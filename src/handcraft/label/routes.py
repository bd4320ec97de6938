"""What the page can ask for. It names photos by number, so no request holds a path."""

import io
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PIL import Image
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route

from handcraft.core.errors import HandcraftError
from handcraft.label.learner import Learner
from handcraft.label.proposals import Proposer

_PAGE = Path(__file__).with_name("page")
_TYPES = {".js": "text/javascript", ".css": "text/css"}  # Windows' registry may hold others
_MOST_BYTES = 16 << 20
_PREVIEW_SIDE, _LONGEST_SIDE = 2048, 16_384  # browsers refuse much larger pictures


def make_app(learner: Learner, proposer: Proposer, token: str) -> Starlette:
    api, page = _Api(learner, proposer), (_PAGE / "index.html").read_text("utf-8").replace("{token}", token)
    routes = [
        *(_file_route(file) for file in _PAGE.iterdir() if file.suffix in _TYPES),
        Route("/folder", lambda _: _json(api.folder())),
        Route("/state", lambda _: _json(api.state())),
        Route("/classes", _posted(api.name_class), methods=["POST"]),
        Route("/photos/{photo}", lambda request: _json(api.labels(request))),
        Route("/photos/{photo}/edit", _posted(api.edit), methods=["POST"]),
        Route("/photos/{photo}/proposals", lambda request: _json(api.proposals(request))),
        Route("/photos/{photo}/next", lambda request: _json(learner.next_photo(api.photo(request)))),
        Route("/photos/{photo}/preview", lambda request: api.picture(request, _PREVIEW_SIDE)),
        Route("/photos/{photo}/picture", lambda request: api.picture(request, _LONGEST_SIDE)),
    ]
    return Starlette(
        routes=[Route("/", lambda _: HTMLResponse(page)), Mount(f"/{token}", routes=routes)],
        exception_handlers={HandcraftError: _refusal, ClientDisconnect: _refusal},
    )


class _Api:
    def __init__(self, learner: Learner, proposer: Proposer) -> None:
        self._store, self._learner, self._proposer = learner.store, learner, proposer

    def photo(self, request: Request) -> int:
        text = request.path_params["photo"]
        if not (text.isdecimal() and len(text) < 10 and int(text) < len(self._store.names)):
            raise HTTPException(404)
        return int(text)

    def folder(self) -> dict[str, Any]:
        store = self._store
        return {
            "name": store.folder.resolve().name,
            "photos": store.names,
            "notes": store.notes,
            "turned": store.turned,
        }

    def state(self) -> dict[str, Any]:
        revision, counts = self._store.revision, self._store.counts()
        classes = [{"name": name, "count": counts[name]} for name in self._store.classes]
        return {
            "revision": revision,
            "states": self._store.states(),
            "classes": classes,
            "model": self._learner.summary(),
        }

    def labels(self, request: Request) -> dict[str, Any]:
        revision, labels = self._store.revision, self._store.labels(self.photo(request))
        boxes = [box._asdict() for box in labels.boxes]
        return {"revision": revision, "size": labels.size, "done": labels.done, "boxes": boxes}

    def proposals(self, request: Request) -> list[dict[str, Any]]:
        proposals = self._proposer.propose(self.photo(request), self._learner.model)
        return [box._asdict() | {"score": score} for box, score in proposals]

    def edit(self, request: Request, change: dict[str, Any]) -> dict[str, Any]:
        self._store.edit(self.photo(request), change.get("put", []), change.get("remove", []), change.get("done"))
        self._learner.wake()
        return self.state()

    def name_class(self, _: Request, change: dict[str, Any]) -> dict[str, Any]:
        store, name = self._store, change.get("name")
        name = store.rename_class(change["old"], name) if "old" in change else store.add_class(name)
        self._learner.wake()
        return self.state() | {"name": name}

    def picture(self, request: Request, side: int) -> Response:
        """The pixels that a model sees, whatever the file's format, depth and orientation, and nothing else of it."""
        picture = Image.fromarray(self._store.stored(self.photo(request)).pixels())
        if (factor := -(-max(picture.size) // side)) > 1:
            picture = picture.reduce(factor)
        picture.save(stream := io.BytesIO(), "JPEG", quality=95, subsampling=0)
        return Response(stream.getvalue(), media_type="image/jpeg")


def _refusal(_: Request, error: Exception) -> Response:
    return PlainTextResponse(str(error).encode(errors="replace"), 400)


def _file_route(file: Path) -> Route:
    content = file.read_bytes()
    return Route(f"/{file.name}", lambda _: Response(content, media_type=_TYPES[file.suffix]))


def _json(content: object) -> Response:
    return Response(json.dumps(content), media_type="application/json")  # escaped, as a file's name may be no text


def _posted(handle: Callable[[Request, dict[str, Any]], object]) -> Callable[[Request], Any]:
    async def endpoint(request: Request) -> Response:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > _MOST_BYTES:
                raise HTTPException(413, f"the change is past the limit of {_MOST_BYTES >> 20} MB")
        try:
            change = json.loads(body)
        except (ValueError, RecursionError):
            change = None
        if not isinstance(change, dict):
            raise HandcraftError("the change must be a JSON object")
        return _json(await run_in_threadpool(handle, request, change))

    return endpoint
