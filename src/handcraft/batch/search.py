"""Searching an index with each of many images."""

from dataclasses import dataclass, field
from pathlib import Path

from handcraft.batch.jobs import Answer, Fields, Job
from handcraft.core.files import relative_name
from handcraft.io.images import ImageLike
from handcraft.models.index import Index, Match


@dataclass(frozen=True)
class Search(Job):
    index: Index
    k: int
    same: bool
    bits: int | None
    kept: dict[Path, list[Match] | None] = field(default_factory=dict)  # the queries whose matches are wanted later

    @property
    def columns(self) -> tuple[str, ...]:
        return "score", "match"

    def rows(self, fields: Fields) -> list[Fields]:
        return [{"match": str(each["image"]), "score": each["score"]} for each in fields["matches"]]

    def __call__(self, image: ImageLike) -> Answer:
        matches = self.index.search(image, self.k, same=self.same, bits=self.bits)
        if isinstance(image, Path) and image in self.kept:
            self.kept[image] = matches
        in_full = isinstance(image, Path) and image.is_absolute()  # matches are named as the query was
        return Answer({"matches": [self._record(match, in_full=in_full) for match in matches]})

    def _record(self, match: Match, *, in_full: bool) -> Fields:
        image, score = match
        if isinstance(image, int):
            return {"image": image, "score": round(score, 6)}
        gone = {"gone": True} if self.index.is_apart else {}
        return {"image": image if in_full else relative_name(image, "."), "score": round(score, 6), **gone}
