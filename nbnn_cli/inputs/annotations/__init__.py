"""Where the objects are: masks, Pascal VOC XML, COCO JSON and YOLO text. See docs/annotations.md."""

from nbnn_cli.inputs.annotations.collection import Annotations
from nbnn_cli.inputs.annotations.shapes import Annotation

__all__ = ["Annotation", "Annotations"]
