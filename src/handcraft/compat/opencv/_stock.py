"""OpenCV's stock cascade files: which they are, and where the user's copies are kept."""

import importlib.util
import os
from pathlib import Path

from handcraft.core.files import PathLike

FETCH_COMMAND = "handcraft fetch opencv-cascades"
WHEEL = "opencv-python-headless==4.14.0.94"

# SHA-256, with Unix line ends.
_HASHES = """
71cc64fc305a355dc60067880f6fbbd43dd155bd63ee3844661a1bda34b2fd8c eye
e32f9c67935c33e9d1331eb14fa58554ff17835c03742663bcb97a892e936a57 eye_tree_eyeglasses
ac2bac934ef24284ef8a2b2e9d8e57eef84ac1d6943b4d11e5c9e8584dc069c8 frontalcatface
ffd0d1d28f07d0376c89db4c9845009c2855cc76c8cff763d5331dc9361da854 frontalcatface_extended
6281df13459cc218ff047d02b2ae3859b12ff14a93ffe8952f7b33fad7b9697b frontalface_alt
7b0c967d9abbdfbde025eb9c786947d151b6426040d07a8f9562ed8fd90724b4 frontalface_alt2
0e5ee47ecc13269d54dd7a55f8b53752167c52587720877732388fb078a0480a frontalface_alt_tree
0f7d4527844eb514d4a4948e822da90fbb16a34a0bbbbc6adc6498747a5aafb0 frontalface_default
041745c71eef1b5c86aef224f17ce75b042d33314cc8f6757424f8bd8cd30aa1 fullbody
74c323c78c81475fc9158facbfb866bb0cca06be41f571df47d4ac8d01f9ce4c lefteye_2splits
7b38ff3f46376ce01e917dd6abd9513d0118aa25b7c860719c153728d6a233a2 license_plate_rus_16stages
1e696e1c7c66c439ae229cfff8871f42037c357e9e1e090a2b59ebc1f8ff5cbb lowerbody
b39a4a3be45539db146a7fc1d3e761a292c196eb88421185e6a615b3055e612d profileface
4cf0d72bea7307e9af7eb99d4acbe15d7101a67c22fcdcfbeefd692ad37cf776 righteye_2splits
814cb5954682af570e58361f9e5f8b5b513a4112776bb9ecacef9f0e4ca6c2d7 russian_plate_number
4ca1f304eabd0b5ae30180c81acb53e166a5867e5be17b316bd3f32cfdf87d8a smile
7328ab4fdb1592f53d98d7ea5b1b9d90e01af5d95f212af378c7eb579048bb5f upperbody
"""
STOCK_HASHES = {f"haarcascade_{name}.xml": digest for digest, name in map(str.split, _HASHES.strip().splitlines())}


def stock_folder() -> Path:
    from platformdirs import user_cache_path

    chosen = os.environ.get("HANDCRAFT_CASCADES")
    return Path(chosen).absolute() if chosen else user_cache_path("handcraft", appauthor=False) / "opencv-cascades"


def fetched_in_place_of(path: PathLike) -> PathLike:
    """The fetched copy of a stock cascade that is sought in cv2/data, where OpenCV 5 has none. Else the path itself."""
    sought = Path(path)
    if sought.name not in STOCK_HASHES or sought.parts[-3:-1] != ("cv2", "data") or sought.exists():
        return path
    return fetched if (fetched := stock_folder() / sought.name).is_file() else path


def bare_cv2_folder() -> Path | None:
    """The installed OpenCV's data folder, if it holds no stock cascade."""
    found = importlib.util.find_spec("cv2")
    folder = Path(found.origin).with_name("data") if found and found.origin else None
    return folder if folder and folder.is_dir() and not any((folder / name).exists() for name in STOCK_HASHES) else None


def stock_advice(path: str) -> str:
    """What to do about a missing file, if it has a stock cascade's name."""
    name = Path(path).name
    if name not in STOCK_HASHES:
        return ""
    if (fetched := stock_folder() / name).is_file():
        return f"; there is a copy at {fetched}, which is in handcraft.compat.opencv.data.haarcascades"
    return (
        f". It is one of OpenCV 4's stock cascades: `{FETCH_COMMAND}` puts them in {stock_folder()}. "
        'Or use the face detector that comes with handcraft: CascadeClassifier("face")'
    )
