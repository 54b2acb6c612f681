"""Annotation files as the usual tools write them, from pairs of a class and a box, for photos of 100x80."""

import json


def voc(objects, size=(100, 80), more=""):
    edges = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    body = "".join(
        f"<object><name>{name}</name>{more}<bndbox>{edges.format(x0 + 1, y0 + 1, x1, y1)}</bndbox></object>"
        for name, (x0, y0, x1, y1) in objects
    )
    return f"<annotation><size><width>{size[0]}</width><height>{size[1]}</height></size>{body}</annotation>"


def coco(objects, changes=(), photo="1.jpg"):
    annotations = [
        {"image_id": 7, "category_id": int(name == "dog"), "bbox": [x0, y0, x1 - x0, y1 - y0]}
        for name, (x0, y0, x1, y1) in objects
    ]
    for annotation, change in zip(annotations, changes, strict=False):
        annotation.update(change)
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": photo, "width": 100, "height": 80}],
            "categories": [{"id": 0, "name": "cat"}, {"id": 1, "name": "dog"}, {"id": 2, "name": "unused"}],
            "annotations": annotations,
        }
    )


def yolo(objects, size=(100, 80)):
    width, height = size
    return "".join(
        f"{int(name == 'dog')} {(x0 + x1) / 2 / width} {(y0 + y1) / 2 / height} "
        f"{(x1 - x0) / width} {(y1 - y0) / height}\r\n"
        for name, (x0, y0, x1, y1) in objects
    )


def labelme(objects, shapes=()):
    dragged = [
        {"label": name, "shape_type": "rectangle", "points": [[x1, y0], [x0, y1]], "group_id": None}
        for name, (x0, y0, x1, y1) in objects
    ]
    return json.dumps({"shapes": [*dragged, *shapes], "imageWidth": 100, "imageHeight": 80})


def cvat(objects, more=""):
    boxes = "".join(
        f'<box label="{name}" xtl="{x0}" ytl="{y0}" xbr="{x1}" ybr="{y1}"/>'
        for name, (x0, y0, x1, y1) in objects
    )
    return f'<annotations><image name="1.jpg" width="100" height="80">{boxes}{more}</image></annotations>'


def table(objects):
    rows = "".join(f"1.jpg,100,80,{name},{x0 + 1},{y0 + 1},{x1},{y1}\n" for name, (x0, y0, x1, y1) in objects)
    return "filename,width,height,class,xmin,ymin,xmax,ymax\n" + (rows or "1.jpg,,,,,,,\n")
