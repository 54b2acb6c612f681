"""The axes, which every file from an index onward carries."""

from dataclasses import asdict

from nbnn_cli.core.axes import Axes, ReferenceSet
from nbnn_cli.core.descriptors import Channel
from nbnn_cli.storage.container import Reader, Writer
from nbnn_cli.storage.features import put_kinds, read_kinds


def put_axes(writer: Writer, axes: Axes) -> None:
    put_kinds(writer, axes.kinds)
    writer.put_strings("axes/classes", axes.classes)
    writer.put_strings("axes/set_class", (each.label for each in axes.sets))
    writer.put_strings("axes/set_part", (each.part for each in axes.sets))
    writer.put_strings("axes/channels", axes.channel_names)
    writer.put_json("axes", "regions", [asdict(channel) for channel in axes.channels])
    distance = {"position": float(axes.position), "local": axes.local, "class_means": axes.class_means}
    writer.put_json("axes", "distance", distance | {"peaks": axes.peaks})
    if axes.class_numbers:
        writer.put_json("axes/yolo", "numbers", axes.class_numbers)


def read_axes(reader: Reader) -> Axes:
    return Axes(
        tuple(map(ReferenceSet, reader.strings("axes/set_class"), reader.strings("axes/set_part"))),
        tuple(Channel(**channel) for channel in reader.json("axes", "regions")),
        tuple(read_kinds(reader)),
        **reader.json("axes", "distance"),
        class_numbers=reader.json("axes/yolo", "numbers") if reader.has("axes/yolo") else {},
    )
