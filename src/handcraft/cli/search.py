"""`handcraft index`, `handcraft search` and `handcraft duplicates`."""

import json
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from handcraft.cli.common import Bits, Cluster, Images, Json, Output, Seed, Threads, printable, say
from handcraft.core.errors import HandcraftError
from handcraft.core.file_kinds import INDEX, PICTURE
from handcraft.core.files import check_output, real_path, reserving

if TYPE_CHECKING:
    from handcraft.models.index import Index

_MOST_NAMED = 10


def index(
    folders: Images,
    output: Annotated[Path, typer.Option("--output", "-o", help="The index to make, or to add to.")],
    method: Annotated[
        str | None,
        typer.Option(help="auto, vlad, words, or by colour: intersection, chi-squared, bhattacharyya."),
    ] = None,
    prune: Annotated[bool, typer.Option("--prune", help="Drop the images whose files are gone.")] = False,
    bits: Bits = None,
    seed: Seed = 0,
    cluster: Cluster = None,
    threads: Threads = None,
) -> None:
    """Make images searchable. An existing index gains the new and changed ones."""
    from handcraft.cli.progress import ConsoleProgress
    from handcraft.models.index import Index

    for folder in folders:
        if not folder.exists():
            raise HandcraftError(f"{folder}: no such file or folder")
    faults = []

    def report(fault: str) -> None:
        faults.append(fault)
        say(printable(f"error: {fault}"))

    with reserving(output, INDEX), ConsoleProgress() as progress:
        before = _existing(output, method, bits)
        if before is None:
            made = Index.build(
                folders, method or "auto", seed, bits=bits, cluster=cluster, progress=progress, on_unreadable=report
            )
        else:
            made = before.add(folders, cluster=cluster, progress=progress, on_unreadable=report)
        added = len(made) - len(before or ())
        made = _settle_missing(made, prune=prune)
        if made is not before:
            made.save(output)
    unreadable = f", {len(faults):,} unreadable" if faults else ""
    say(f"{output}: {made.describe()[0]} ({added:,} new{unreadable})")
    if faults:
        raise typer.Exit(1)


def search(
    index: Annotated[Path, typer.Argument(help="An index made by `handcraft index`.")],
    inputs: Images,
    k: Annotated[int, typer.Option("-k", min=1, help="Matches for each image.")] = 5,
    same: Annotated[
        bool, typer.Option("--same", help="Only images that show the same thing, or else no match.")
    ] = False,
    bits: Bits = None,
    as_json: Json = False,
    output: Output = None,
    sheet: Annotated[Path | None, typer.Option(help="Draw the queries and their matches in this .png file.")] = None,
    threads: Threads = None,
) -> None:
    """Find the indexed images that look like these, or show the same thing."""
    from handcraft.batch.search import Search
    from handcraft.cli.run.results import Run
    from handcraft.io.listing import Listing
    from handcraft.models.index import Index

    loaded = Index.load(index)
    if same:
        loaded.check_confirms()
    job = Search(loaded, k, same, bits)
    if sheet:
        from handcraft.io.picture_writer import save_picture
        from handcraft.report.contact_sheet import MOST_QUERIES, contact_sheet

        queries = Listing(inputs)
        check_output(sheet, PICTURE, chain([index], queries, loaded.images))
        job.kept.update(dict.fromkeys(islice(queries, MOST_QUERIES)))
    try:
        Run(job, index, {"k": k, "same": same, "bits": bits}, as_json=as_json, output=output).over(inputs)
    finally:  # an unreadable query ends the run with an error, and the others still get their sheet
        if sheet and (found := [(query, matches) for query, matches in job.kept.items() if matches is not None]):
            save_picture(contact_sheet(found), sheet)
            say(f"Wrote {sheet}" + f", of the first {MOST_QUERIES} queries" * (len(queries) > MOST_QUERIES))


def duplicates(folders: Images, as_json: Json = False, threads: Threads = None) -> None:
    """List copies and edited copies, the largest of each group first. No file is changed."""
    from handcraft.batch.duplicates import group_copies
    from handcraft.cli.progress import ConsoleProgress
    from handcraft.io.listing import Listing

    # A link, or a file that is named twice, is no copy: deleting the other would lose the picture.
    files: dict[Path, Path] = {}
    for file in sorted(Listing(folders), key=Path.is_symlink):
        files.setdefault(real_path(file), file)
    faults: list[str] = []
    with ConsoleProgress() as progress:
        groups = group_copies(list(files.values()), faults.append, progress)
    for group in groups:
        if as_json:
            print(json.dumps({"images": [copy._asdict() | {"image": str(copy.image)} for copy in group]}))
            continue
        for place, (image, (width, height), identical) in enumerate(group):
            how = ("  identical" if identical else "  edited") if place else ""
            print(f"{how:11}  {f'{width}x{height}':>11}  {printable(str(image))}")
        print()
    for fault in faults:
        say(printable(f"error: {fault}"))
    copies = sum(map(len, groups)) - len(groups)
    within = f", in {len(groups):,} group{'s' * (len(groups) > 1)}" if groups else ""
    say(f"Copies among {len(files) - len(faults):,} images: {copies:,}{within}")
    if faults:
        raise typer.Exit(1)


def _existing(path: Path, method: str | None, bits: int | None) -> "Index | None":
    from handcraft.models.index import Index

    if not path.is_file() or not path.stat().st_size:
        return None
    try:
        found = Index.load(path)
    except HandcraftError as error:
        raise HandcraftError(f"{error}. It is left as it is: remove it, or give another name") from None
    if method not in (None, found.method):
        raise HandcraftError(f"{path}: was made with --method {found.method}, not {method}; give another name")
    if bits not in (None, found.bits):
        raise HandcraftError(f"{path}: was not made with --bits {bits}; give another name")
    return found


def _settle_missing(made: "Index", *, prune: bool) -> "Index":
    """A file that is gone may be on a disk that is not mounted, so it stays unless the user says otherwise."""
    missing = [image for image in made.images if isinstance(image, str) and not Path(image).exists()]
    if not missing:
        return made
    made = made.without(missing) if prune else made
    fate = "dropped" if prune else "kept (--prune drops them)"
    more = ", ..." * (len(missing) > _MOST_NAMED)
    say(f"Files that are gone were {fate}, {len(missing):,} in all: {', '.join(missing[:_MOST_NAMED])}{more}")
    return made
