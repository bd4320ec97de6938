"""Writing small annotated sets in each format. Objects are (label, x1, y1, x2, y2), on images of 64x48."""

import csv
import io
import json
import zlib

import numpy as np
from PIL import Image


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def picture(path, size=(64, 48), **options):
    """Noise that depends on the file's name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(zlib.crc32(path.name.encode())).integers(0, 256, size[::-1], np.uint8)
    Image.fromarray(noise).save(path, **options)
    return path


def voc_text(objects, name="a.png", size=(64, 48), extra=""):
    items = "".join(
        f"<object><name>{label}</name>{extra}<bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin><xmax>{x2}</xmax>"
        f"<ymax>{y2}</ymax></bndbox></object>\n"
        for label, x1, y1, x2, y2 in objects
    )
    sides = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation>\n<filename>{name}</filename>{sides}\n{items}</annotation>\n"


def voc(folder, name, objects):
    picture(folder / "JPEGImages" / f"{name}.png")
    return write(folder / "Annotations" / f"{name}.xml", voc_text(objects, f"{name}.png"))


def coco(folder, name, objects):
    picture(folder / "images" / f"{name}.png")
    ids = {label: 3 * index + 1 for index, label in enumerate(sorted({item[0] for item in objects}))}
    content = {
        "images": [{"id": 0, "file_name": f"{name}.png", "width": 64, "height": 48}],
        "categories": [{"id": 0, "name": "parent"}, *({"id": id, "name": label} for label, id in ids.items())],
        "annotations": [
            {"id": id, "image_id": 0, "category_id": ids[label], "bbox": [x1, y1, x2 - x1, y2 - y1]}
            for id, (label, x1, y1, x2, y2) in enumerate(objects)
        ],
    }
    return write(folder / "annotations" / "instances_default.json", json.dumps(content))


def yolo(folder, name, objects):
    picture(folder / "images" / "train" / f"{name}.png")
    names = sorted({item[0] for item in objects})
    rows = (
        f"{names.index(label)} {(x1 + x2) / 128} {(y1 + y2) / 96} {(x2 - x1) / 64} {(y2 - y1) / 48}\n"
        for label, x1, y1, x2, y2 in objects
    )
    write(folder / "labels" / "train" / f"{name}.txt", "".join(rows))
    mapping = "".join(f"  {index}: {label}\n" for index, label in enumerate(names))
    return write(folder / "data.yaml", f"path: /elsewhere/set\ntrain: images/train\ntest:\nnames:\n{mapping}")


def labelme(folder, name, objects):
    picture(folder / f"{name}.png")
    shapes = [
        {"label": label, "shape_type": "rectangle", "points": [[x2, y1], [x1, y2]]} for label, x1, y1, x2, y2 in objects
    ]
    content = {"shapes": shapes, "imagePath": f"..\\old\\{name}.png", "imageWidth": 64, "imageHeight": 48}
    return write(folder / f"{name}.json", json.dumps(content))


def cvat(folder, name, objects):
    picture(folder / "images" / f"{name}.png")
    boxes = "".join('<box label="{}" xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>\n'.format(*item) for item in objects)
    image = f'<image name="{name}.png" width="64" height="48">\n{boxes}</image>'
    return write(folder / "annotations.xml", f"<annotations>{image}</annotations>")


def imglab(folder, name, objects):
    picture(folder / f"{name}.png")
    boxes = "".join(
        f"<box left='{x1}' top='{y1}' width='{x2 - x1}' height='{y2 - y1}'><label>{label}</label></box>\n"
        for label, x1, y1, x2, y2 in objects
    )
    return write(folder / "set.xml", f"<dataset><images><image file='{name}.png'>\n{boxes}</image></images></dataset>")


def table(folder, name, objects):
    picture(folder / f"{name}.png")
    rows = "".join(f"{name}.png,64,48,{','.join(map(str, item))}\n" for item in objects)
    return write(folder / "boxes.csv", f"filename,width,height,class,xmin,ymin,xmax,ymax\n{rows}")


def info(folder, name, objects):
    picture(folder / "pos" / f"{name}.png")
    boxes = " ".join(f"{x1} {y1} {x2 - x1} {y2 - y1}" for _, x1, y1, x2, y2 in objects)
    return write(folder / "info.dat", f"pos\\{name}.png {len(objects)} {boxes}\r\n")


def _as_json(folder, name, file, content):
    picture(folder / f"{name}.png")
    return write(folder / file, json.dumps(content, indent=1))


def _sized(objects):
    return [(label, {"x": x1, "y": y1, "width": x2 - x1, "height": y2 - y1}) for label, x1, y1, x2, y2 in objects]


def _percentages(objects):
    sides = {"x": 0.64, "y": 0.48, "width": 0.64, "height": 0.48}
    return [
        {key: value / sides[key] for key, value in box.items()} | {"rotation": 0, "rectanglelabels": [label]}
        for label, box in _sized(objects)
    ]


def label_studio(folder, name, objects):
    results = [
        {"id": f"r{number}", "original_width": 64, "original_height": 48, "type": "rectanglelabels", "value": value}
        for number, value in enumerate(_percentages(objects))
    ]
    image = f"/data/upload/1/0a1b2c3d-{name.replace(' ', '_')}.png"
    task = {"id": 1, "data": {"image": image}, "annotations": [{"was_cancelled": False, "result": results}]}
    return _as_json(folder, name, "project-1.json", [task])


def label_studio_min(folder, name, objects):
    regions = [value | {"original_width": 64, "original_height": 48} for value in _percentages(objects)]
    task = {"image": f"{name}.png", "id": 1, "label": regions, "annotator": 1, "annotation_id": 1, "lead_time": 2.5}
    return _as_json(folder, name, "project-1.json", [task])


def via(folder, name, objects):
    regions = [
        {"shape_attributes": {"name": "rect", **box}, "region_attributes": {"animal": label}}
        for label, box in _sized(objects)
    ]
    return _as_json(folder, name, "via.json", {f"{name}.png9": {"filename": f"{name}.png", "regions": regions}})


def via_table(folder, name, objects):
    picture(folder / f"{name}.png")
    text = io.StringIO()
    text.write("filename,file_size,file_attributes,region_count,region_id,region_shape_attributes,region_attributes\n")
    csv.writer(text, lineterminator="\n").writerows(
        [f"{name}.png", 9, "{}", len(objects), number, json.dumps({"name": "rect", **box}), json.dumps({"x": label})]
        for number, (label, box) in enumerate(_sized(objects))
    )
    return write(folder / "via.csv", text.getvalue())


def createml(folder, name, objects):
    boxes = [
        {"label": label, "coordinates": box | {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}}
        for label, box in _sized(objects)
    ]
    return _as_json(folder, name, "_annotations.createml.json", [{"image": f"{name}.png", "annotations": boxes}])


def edge_impulse(folder, name, objects):
    boxes = [box | {"label": label} for label, box in _sized(objects)]
    return _as_json(folder, name, "bounding_boxes.labels", {"version": 1, "boundingBoxes": {f"{name}.png": boxes}})


def edge_impulse_info(folder, name, objects):
    entry = {
        "path": f"{name}.png",
        "category": "training",
        "boundingBoxes": [b | {"label": n} for n, b in _sized(objects)],
    }
    return _as_json(folder, name, "info.labels", {"version": 1, "files": [entry]})


def dota(folder, name, objects):
    picture(folder / "images" / f"{name}.png")
    rows = (f"{x1} {y1} {x2} {y1} {x2} {y2} {x1} {y2} {label} 0\n" for label, x1, y1, x2, y2 in objects)
    return write(folder / "labelTxt" / f"{name}.txt", "".join(rows))


FORMATS = ("voc", "coco", "yolo", "labelme", "cvat", "imglab", "table", "info", "label_studio", "label_studio_min")
FORMATS += ("via", "via_table", "createml", "edge_impulse", "edge_impulse_info", "dota")


def objects_of(dataset):
    """The objects of all images, without the ignored ones."""
    return [
        (label, *box)
        for sample in dataset.samples
        for label, box, ignored in zip(sample.labels, sample.boxes.round(6).tolist(), sample.ignored, strict=True)
        if not ignored
    ]


def noted(dataset, *parts):
    return any(all(part in note for part in parts) for note in dataset.notes)
