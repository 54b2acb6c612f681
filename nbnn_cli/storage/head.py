"""A head and the record of its learning. Weights, model and predictions files share the layout."""

from typing import Any

from nbnn_cli.core.settings import LearnSettings
from nbnn_cli.heads.base import Head
from nbnn_cli.heads.record import Record
from nbnn_cli.heads.registry import HEADS, head_class
from nbnn_cli.heads.stored import Stored
from nbnn_cli.model.learned import Learned
from nbnn_cli.storage.axes import read_axes
from nbnn_cli.storage.container import Reader, Writer
from nbnn_cli.storage.upgrades import upgraded_head, upgraded_record


def put_head(writer: Writer, head: Head) -> None:
    for name, value in (head.arrays() | {"weights@head": head.name}).items():
        if "@" in name:
            group, key = name.split("@")
            writer.put_json(group, key, value)
        else:
            writer.put(name, value)


def read_head(reader: Reader) -> Head:
    axes, values = read_axes(reader), dict[str, Any]()
    for group in filter(reader.has, ("weights", "novelty")):
        for name, attributes, grows in reader.walk(group):
            values |= {f"{name}@{key}": value for key, value in attributes.items()}
            values |= {} if grows is None else {name: reader.array(name)}
    values = upgraded_head(values, axes)
    if values["weights@head"] not in HEADS:
        raise reader.damaged()
    return head_class(values["weights@head"]).from_arrays(axes, Stored(values, reader.path))


def put_learned(writer: Writer, learned: Learned) -> None:
    put_head(writer, learned.head)
    writer.put_strings("training/digests", sorted(learned.record.digests))
    writer.put_document("training/record", learned.record.as_json())


def read_learned(reader: Reader) -> Learned:
    """From a weights or model file."""
    head, settings = read_head(reader), reader.header.settings
    values = upgraded_record(reader.document("training/record"), head)
    record = Record.from_json(values, frozenset(reader.strings("training/digests")))
    return Learned(head, LearnSettings(**settings.get("learn", settings)), record)
