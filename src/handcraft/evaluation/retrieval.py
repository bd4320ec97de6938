"""Scoring ranked lists of images."""

from collections.abc import Collection, Hashable, Iterable, Mapping

from handcraft.core.errors import HandcraftError


def average_precision(ranking: Iterable[Hashable], relevant: Collection[Hashable]) -> float:
    """The mean of the precisions at which the relevant items are found. One that is never found counts as 0."""
    missing = set(relevant)
    if not (count := len(missing)):
        raise HandcraftError("average precision needs at least one relevant item")
    total = 0.0
    for rank, item in enumerate(ranking, 1):
        if item in missing:
            missing.remove(item)
            total += (count - len(missing)) / rank
    return total / count


def mean_average_precision(rankings: Mapping[str, Iterable[str]], labels: Mapping[str, Hashable]) -> float:
    """Of each query's ranked images, where those that share its label are relevant.

    A query is left out of its own ranking, and one with nothing else of its label is not counted.

    Args:
        rankings: for each query's name, the names of its matches, best first.
        labels: for each name, its class.

    Example:
        >>> hc.mean_average_precision({"a": ["c", "b"]}, {"a": "cat", "b": "cat", "c": "dog"})  # 0.5
    """
    members: dict[Hashable, set[str]] = {}
    for image, label in labels.items():
        members.setdefault(label, set()).add(image)
    precisions = []
    for query, ranking in rankings.items():
        if query not in labels:
            raise HandcraftError(f"the query {query} has no label")
        if relevant := members[labels[query]] - {query}:
            precisions.append(average_precision((image for image in ranking if image != query), relevant))
    if not precisions:
        raise HandcraftError("no query shares its label with another image")
    return sum(precisions) / len(precisions)
