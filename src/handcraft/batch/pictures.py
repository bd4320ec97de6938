"""Where `--draw` puts each picture and annotated video: under its input's name and sub-folders."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from handcraft.batch.hashes import HashSet, identity
from handcraft.batch.outcomes import Outcome
from handcraft.data.listing import Listing, is_video
from handcraft.data.video_writer import writing_video
from handcraft.errors import HandcraftError
from handcraft.files import check_writable, replacing


class Pictures:
    """It never writes over an input, and no two inputs share a picture."""

    def __init__(self, folder: Path, inputs: Listing) -> None:
        if folder.is_file():
            raise HandcraftError(f"--draw {folder}: is a file; name a folder")
        check_writable(folder / "picture.png")
        self._folder, self._inputs = folder, inputs
        originals = HashSet(filter(None, map(identity, inputs)) if folder.exists() else ())
        for picture in map(self._place, inputs if originals else ()):
            if identity(picture) in originals:
                raise HandcraftError(f"--draw {folder} would write over the input {picture}; choose another folder")

    @contextmanager
    def writing(self) -> Iterator[Callable[[Outcome], None]]:
        with ExitStack() as video:
            write_frame = None

            def write(outcome: Outcome) -> None:
                nonlocal write_frame
                if outcome.starts_file and write_frame:
                    video.close()
                    write_frame = None
                picture = outcome.answer.picture if outcome.answer else None
                if isinstance(picture, bytes):
                    with replacing(self._place(outcome.path)) as file:
                        file.write(picture)
                elif picture is not None:
                    write_frame = write_frame or video.enter_context(writing_video(self._place(outcome.path)))
                    write_frame(picture, outcome.record["time"])

            yield write

    def _place(self, path: Path) -> Path:
        kept = (".mp4",) if is_video(path) else (".png", ".jpg", ".jpeg")
        named = path
        while named.suffix.lower() not in kept or (named != path and named.exists()):
            named = named.with_name(named.name + kept[0])
        return self._folder / self._inputs.below_root(named)
