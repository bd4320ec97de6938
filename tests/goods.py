"""Drawn goods for anomaly detection. Each function gives an image, and the box of its flaw if it has one."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter


def photographed(picture, random, noise=2.0):
    values = np.asarray(picture.filter(ImageFilter.GaussianBlur(0.6)), np.float32) * random.uniform(0.93, 1.07)
    return (values + noise * random.standard_normal(values.shape, np.float32)).clip(0, 255).astype(np.uint8)


def bracket(random, flaw=None, *, anyhow=True, side=192):
    """A plate with three holes on a dark belt. Its flaw is "scratch", "hole" (one is missing) or "chip"."""
    unit, belt = side / 96, (38, 42, 48)
    picture, marks = Image.new("RGB", (2 * side, 2 * side), belt), Image.new("L", (2 * side, 2 * side))
    pen, marker = ImageDraw.Draw(picture), ImageDraw.Draw(marks)

    def at(*values):
        return [unit * value for value in values]

    pen.polygon(at(40, 66, 152, 66, 152, 100, 88, 100, 88, 128, 40, 128), (176, 170, 150))
    for x, y in (56, 82), (136, 83), (64, 112):
        missing = flaw == "hole" and x == 136
        (marker if missing else pen).ellipse(at(x - 7, y - 7, x + 7, y + 7), 255 if missing else belt)
    x = random.uniform(78, 105)
    for each, scratch, chip in (pen, (128, 122, 108), belt), (marker, 255, 255):
        if flaw == "scratch":
            each.line(at(x, 74, x + 9, 83, x + 15, 92), scratch, round(1.3 * unit))
        if flaw == "chip":
            each.polygon(at(x, 65, x + 11, 65, x + 4, 72), chip)
    angle, shift = (random.uniform(0, 360), random.uniform(-16, 16, 2)) if anyhow else (0, random.uniform(-0.5, 0.5, 2))
    picture, marks = (
        each.rotate(angle, Image.Resampling.BILINEAR, translate=at(*shift), fillcolor=fill).reduce(2)
        for each, fill in ((picture, belt), (marks, 0))
    )
    return photographed(picture, random), marks.getbbox()


def cloth(random, flaw=None, *, size=(256, 128)):
    """A plain weave. Its flaw is "thread" (one is broken) or "stain"."""
    width, height = size
    y, x = np.ogrid[:height, :width]
    warp = np.sin(x * 1.3 + random.uniform(0, 7)) * (1 + 0.12 * random.standard_normal(width))
    weft = np.sin(y * 1.1 + random.uniform(0, 7)) * (1 + 0.12 * random.standard_normal((height, 1)))
    values, box = 140 + 22 * warp + 18 * weft + 12 * warp * weft, None
    left, top = int(random.integers(20, width - 40)), int(random.integers(10, height - 70))
    if flaw == "thread":
        box = left, top, left + 3, top + 60
        values[top : top + 60, left : left + 3] = 112
    if flaw == "stain":
        box = left, top, left + 24, top + 24
        values *= 1 - 0.3 * np.exp(-((x - left - 12) ** 2 + (y - top - 12) ** 2) / 120)
    return photographed(Image.fromarray(values.clip(0, 255).astype(np.uint8)), random, 4), box


def circuit(random, flaw=None, *, side=256):
    """Tracks and pads, always the same, but never in quite the same place. Its flaw is "open", "short" or "pad"."""
    picture = Image.new("L", (2 * side + 80, 2 * side + 80), 50)
    pen, layout, flawed = ImageDraw.Draw(picture), np.random.default_rng(1), int(random.integers(2, side // 24 - 2))
    for number, y in enumerate(range(30, picture.height, 48)):
        start, bend, end = np.sort(layout.integers(0, side // 3, 3)) * 2 + (60, side // 2 + 40, side + 40)
        pen.line([start, y, bend, y, bend + 14, y + 14, end, y + 14], 200, 10)
        pen.ellipse([start - 16, y - 16, start + 16, y + 16], 200)
        if number != flawed or flaw != "pad":
            pen.rectangle([end - 14, y, end + 14, y + 28], 200)
        if number == flawed:
            box = {"open": (start + 50, y - 6, start + 62, y + 6), "short": (start + 50, y, start + 58, y + 48)}.get(
                flaw
            )
            if box:
                pen.rectangle(box, 50 if flaw == "open" else 200)
            box = (end - 14, y, end + 14, y + 28) if flaw == "pad" else box
    left, top = random.integers(31, 50, 2).tolist()
    turned = picture.rotate(random.uniform(-0.4, 0.4), Image.Resampling.BILINEAR)
    seen = turned.crop((left, top, left + 2 * side, top + 2 * side)).reduce(2)
    return photographed(seen, random), box and tuple((np.array(box) - (left, top, left, top)) / 2)


def save_set(folder, draw, random, train, test):
    """In MVTec AD's layout. `train` and `test` give the number of images of "good" and of each flaw."""
    for split, counts in ("train", train), ("test", test):
        for kind, count in counts.items():
            (folder / split / kind).mkdir(parents=True)
            for number in range(count):
                name, (image, box) = f"{split}-{number:02}", draw(random, None if kind == "good" else kind)
                Image.fromarray(image).save(folder / split / kind / f"{name}.png")
                if box:
                    mask = Image.new("L", image.shape[1::-1])
                    ImageDraw.Draw(mask).rectangle(box, 255)
                    (folder / "ground_truth" / kind).mkdir(parents=True, exist_ok=True)
                    mask.save(folder / "ground_truth" / kind / f"{name}_mask.png")
    return folder
