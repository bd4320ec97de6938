"""Where `--draw` puts each picture and annotated video: under its input's name and sub-folders."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from itertools import islice
from pathlib import Path

from PIL import Image

from handcraft.batch.hashes import HashSet, identity
from handcraft.batch.outcomes import Outcome
from handcraft.core.errors import HandcraftError
from handcraft.core.file_kinds import PICTURE, VIDEO
from handcraft.core.files import check_output, write_file
from handcraft.io.listing import DRAWN_MARK, Listing, is_stack, is_video
from handcraft.io.picture_writer import save_picture
from handcraft.io.video import read_video
from handcraft.io.video_writer import writing_video
from handcraft.kernels.buffers import Array


class Pictures:
    """It never writes over an input, and no two inputs share a picture."""

    def __init__(self, folder: Path, inputs: Listing) -> None:
        if folder.is_file():
            raise HandcraftError(f"--draw {folder}: is a file; name a folder")
        self._folder, self._inputs = folder, inputs
        originals = HashSet(filter(None, map(identity, inputs)) if folder.exists() else ())
        for path in inputs if folder.exists() else islice(inputs, 1):
            if identity(picture := self._page(path, 0) if is_stack(path) else self._place(path)) in originals:
                raise HandcraftError(f"--draw {folder} would write over the input {picture}; choose another folder")
            check_output(picture, VIDEO if is_video(path) else PICTURE)
        self._to_mark = inputs.encloses(folder) and not (folder / DRAWN_MARK).exists()
        if self._to_mark and folder.exists() and any(folder.iterdir()):
            raise HandcraftError(f"--draw {folder}: is among the inputs, and holds other files; name a new folder")

    @contextmanager
    def writing(self) -> Iterator[Callable[[Outcome], None]]:
        if self._to_mark:
            self._folder.mkdir(parents=True, exist_ok=True)
            (self._folder / DRAWN_MARK).touch()
        with ExitStack() as video:
            write_frame = None

            def write(outcome: Outcome) -> None:
                nonlocal write_frame
                if outcome.starts_file and write_frame:
                    video.close()
                    write_frame = None
                picture = outcome.answer.picture if outcome.answer else None
                if isinstance(picture, bytes):
                    write_file(self._place(outcome.path), PICTURE, picture)
                elif picture is not None and not is_video(outcome.path):
                    save_picture(Image.fromarray(picture), self._page(outcome.path, outcome.record["frame"]))
                elif picture is not None:
                    write_frame = write_frame or video.enter_context(self._video_of(outcome.path))
                    write_frame(picture, outcome.record["time"])

            yield write

    def _video_of(self, path: Path) -> AbstractContextManager[Callable[[Array, float], None]]:
        return writing_video(self._place(path), next(read_video(path)).pixel_aspect)

    def _page(self, stack: Path, number: int) -> Path:
        return self._folder / self._inputs.below_root(stack) / f"{number:04}.png"

    def _place(self, path: Path) -> Path:
        kept = (".mp4",) if is_video(path) else (".png", ".jpg", ".jpeg")
        named = path
        while named.suffix.lower() not in kept or (named != path and named.exists()):
            named = named.with_name(named.name + kept[0])
        return self._folder / self._inputs.below_root(named)
