"""Changes that know a little of each kind of file, so that many of the results still load."""

import copy
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from random import Random
from typing import Any
from xml.etree import ElementTree

import numpy as np
import safetensors.numpy

from handcraft.core.registry import TAGS
from handcraft.models.file import _checksum

_EDGES = [0, 1, -1, 2, 3, 4, 7, 8, 16, 17, 32, 33, 255, 256, 512, 1000, 1024, 2048, 4096, 32767, 32768, 65535, 65536]
_EDGES += [2**20, 2**24, 2**31 - 1, 2**31, -(2**31), 2**32, 2**63, 2**64, 10**30, 10**400]
_EDGES += [0.25, 0.5, -0.5, 0.999999, 1e-3, 1e-9, 1e-45, 1e-320, 1e8, 9e11, 3e38, -3e38, 1e308, -1e308]
_EDGES += [float("nan"), float("inf")]
_WORDS = ["", " ", "x", "\0", "\ud800", "猫", "..", "/", ".", "a.png", "²", "٣", "1_0", "1,5", "a" * 5000, "9" * 5000]
_SYNTAX = [*"\n\r\t\"',;|<>[]{}:#&*-\\%", "&a ", "*a", "<<: ", "!!x ", "? ", "<!--", "&#0;", "\ufeff", "\u2028"]
_DTYPES = ["bool", "int8", "uint8", "int16", "uint16", "int32", "int64", "uint64", "float16", "float32", "float64"]
_NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]?\d+)?")
_TOKEN = re.compile(r"[\w.]+")


def mutate_file(path: Path, random: Random) -> None:
    content = path.read_bytes()
    for _ in range(random.choice([1, 1, 1, 2, 4])):
        change = random.choices([_bytes, _text, _structure], [1, 6, 4 * (path.suffix in (".xml", ".json"))])[0]
        with suppress(ValueError, ElementTree.ParseError, LookupError, RecursionError):  # an earlier change broke it
            content = change(content, random)
    path.write_bytes(content)


def mutate_binary(path: Path, random: Random) -> None:
    content = bytearray(path.read_bytes())
    for _ in range(random.randrange(3)):
        start = 4 * random.randrange(3)
        content[start : start + 4] = (random.choice(_EDGES[:30]) % 2**32).to_bytes(4, "little")
    path.write_bytes(_bytes(bytes(content), random) if random.random() < 0.6 else content)


def mutate_image(path: Path, random: Random) -> None:
    """Mostly numbers in place, so that offsets stay valid. A PNG's checksums are made right again."""
    content = bytearray(path.read_bytes())
    for _ in range(random.choice([1, 1, 2, 4])):
        size, start = random.choice([1, 1, 2, 4]), random.randrange(min(len(content), random.choice([40, 300, 10**6])))
        number = random.choice([*_EDGES[:30], random.getrandbits(32)]) % 256**size
        content[start : start + size] = number.to_bytes(size, "big" if random.random() < 0.5 else "little")
    place = 8
    while path.suffix == ".png" and (end := place + 8 + int.from_bytes(content[place : place + 4])) < len(content):
        content[end : end + 4], place = zlib.crc32(content[place + 4 : end]).to_bytes(4), end + 4
    path.write_bytes(_bytes(bytes(content), random) if random.random() < 0.2 else content)


def mutate_model(path: Path, random: Random) -> None:
    """The checksum is made right again, so that the change reaches the checks behind it."""
    if random.random() < 0.05:
        mutate_binary(path, random)
        return
    with safetensors.safe_open(path, "np") as file:
        header = json.loads(file.metadata()["handcraft"])
    arrays, model = safetensors.numpy.load_file(path), json.loads(header["model"])
    for _ in range(random.choice([1, 1, 1, 2, 3])):
        if random.random() < 0.6:
            _tree(model, random)
        else:
            name = random.choice(sorted(arrays))
            arrays[name] = np.asarray(_tensor(arrays[name], random), order="C")
    header["model"] = json.dumps(model)
    header["checksum"] = _checksum(header["model"], arrays)
    if random.random() < 0.02:
        _tree(header, random)
    content = safetensors.numpy.save(arrays, {"handcraft": json.dumps(header)})
    if random.random() < 0.03:  # types that NumPy cannot write
        content = content.replace(b'"F32"', b'"C64"', 1).replace(b'"I16"', b'"F16"', 1).replace(b'"U8"', b'"I8"', 1)
    path.write_bytes(content)


def _bytes(content: bytes, random: Random) -> bytes:
    start = random.randrange(min(len(content), random.choice([64, 2000, len(content)])) + 1)
    end = start + random.choice([1, 2, 8, 100])
    middle = random.choice([b"", random.randbytes(end - start), content[start:end] * random.choice([2, 1000])])
    return content[:start] + (middle + content[end:] if random.random() < 0.8 else b"")


def _text(content: bytes, random: Random) -> bytes:
    text, kind = content.decode(errors="surrogatepass"), random.randrange(8)
    pattern = _NUMBER if kind < 5 else _TOKEN if kind < 7 else re.compile(".*\n")
    found = list(pattern.finditer(text))
    old = random.choice(found[: random.choice([20, len(found)])])
    if kind < 5:
        new = str(_number(float(old[0]), random))
    elif kind < 7:
        new = random.choice([random.choice(_WORDS), random.choice(found)[0], random.choice(_SYNTAX) + old[0]])
    else:
        new = old[0] * random.choice([0, 2, 300])
    if len(old[0]) > 1 and len(new) < 50 and random.random() < 0.1:
        return text.replace(old[0], new).encode(errors="surrogatepass")
    return (text[: old.start()] + new + text[old.end() :]).encode(errors="surrogatepass")


def _structure(content: bytes, random: Random) -> bytes:
    if not content.startswith(b"<"):
        _tree(tree := json.loads(content), random)
        return json.dumps(tree).encode()
    root = ElementTree.fromstring(content)
    parent, other = random.choice([each for each in root.iter() if len(each)]), random.choice(list(root.iter()))
    at = random.randrange(len(parent))
    child, kind = parent[at], random.randrange(5)
    if kind == 0:
        parent[at : at + 1] = [child] * random.choice([0, 0, 2, 20])
    elif kind == 1:
        parent[at] = copy.deepcopy(other)
    elif kind == 2:
        child.tag = other.tag
    elif kind == 3:
        child.clear()
    else:
        del child.attrib[random.choice(list(child.attrib))]
    return ElementTree.tostring(root)


def _number(old: float, random: Random) -> float:
    if random.random() < 0.5 or not abs(old) < 1e300:
        return random.choice(_EDGES)
    new = random.choice([old + 1, old - 1, -old, old * 2, old / 2, old * 16, old // 4, old + 8])
    return int(new) if new == int(new) else new


def _places(tree: Any, skipped: str = "") -> Iterator[tuple[Any, Any]]:
    """Each container and key. Only the start of a long list counts, so that settings are picked as often as tables."""
    for key in tree if isinstance(tree, dict) else range(min(len(tree), 3)) if isinstance(tree, list) else ():
        yield tree, key
        if key != skipped:
            yield from _places(tree[key], skipped)


def _tree(tree: Any, random: Random) -> None:
    places = list(_places(tree))
    if not places:
        return
    if random.random() < 0.7:  # a training record is long, and only ever printed
        places = list(_places(tree, "training"))
    settings = [(parent, key) for parent, key in places if isinstance(parent[key], int | float | None)]
    if settings and random.random() < 0.5:
        parent, key = random.choice(settings)
        new = _number(parent[key] or 0, random)
        parent[key] = random.choice([new, new, new, [new, new], [new] * 300])
        return
    (parent, key), (other, other_key) = random.choice(places), random.choice(places)
    old, kind = parent[key], random.randrange(6)
    if kind == 0:
        del parent[key]
    elif kind == 1:
        parent[key] = copy.deepcopy(other[other_key])
    elif kind == 2 and isinstance(old, list):
        parent[key] = copy.deepcopy(old * random.choice([0, 2, 50]))
    elif key == "record":
        parent[key] = random.choice(sorted(TAGS.values()))
    else:
        choices = [None, True, [], {}, [old], {"entries": {}}, random.choice(_EDGES), *random.sample(_WORDS, 3)]
        parent[key] = random.choice(choices)


def _tensor(array: Any, random: Random) -> Any:
    kind, flat = random.randrange(10), array.flatten()
    with np.errstate(all="ignore"):
        if kind == 0:
            return array.astype(random.choice(_DTYPES))
        if kind == 1 or not array.size or not array.ndim:
            return random.choice([flat, array.T, array[None], np.zeros((), array.dtype), np.zeros((2**40, 0))])
        if kind == 2:
            axis = random.randrange(array.ndim)
            length = random.choice([0, 1, array.shape[axis] - 1, array.shape[axis] + 1, 2 * array.shape[axis]])
            return array.take(range(length), axis, mode="wrap")
        if kind == 3:
            return np.random.default_rng(random.getrandbits(32)).permutation(flat).reshape(array.shape)
        new = _number(float(flat[at := random.randrange(len(flat))]), random)
        where = slice(None) if kind < 6 else slice(at, None, 2) if kind < 7 else at
        flat[where] = np.float64(max(min(new, 1e308), -1e308)).astype(array.dtype)
        return flat.reshape(array.shape)
