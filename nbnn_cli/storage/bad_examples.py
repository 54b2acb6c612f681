"""The examples of defects that a model of one class keeps: their names, sizes and descriptors."""

from collections.abc import Sequence
from dataclasses import fields

from nbnn_cli.core.descriptors import DescriptorKind, Patches
from nbnn_cli.core.photos import Photo
from nbnn_cli.model.changes import TrainingPhoto
from nbnn_cli.storage.container import Reader, Writer

_FACTS = ("path", "digest", "width", "height")


def put_bad(writer: Writer, kinds: Sequence[DescriptorKind], examples: Sequence[TrainingPhoto]) -> None:
    writer.put_document(
        "bad/photos", [{name: getattr(each.photo, name) for name in _FACTS} for each in examples]
    )
    for number, kind in enumerate(kinds):
        parts = [each.described[kind.name] for each in examples]
        writer.append_table(f"bad/{number}", [len(part) for part in parts], vars(Patches.joined(parts)))


def read_bad(reader: Reader, kinds: Sequence[DescriptorKind]) -> list[TrainingPhoto]:
    if not reader.has("bad"):
        return []
    examples = [TrainingPhoto(Photo(**facts), {}) for facts in reader.document("bad/photos")]
    for number, kind in enumerate(kinds):
        joined = Patches(*(reader.array(f"bad/{number}/{column.name}") for column in fields(Patches)))
        offsets = reader.array(f"bad/{number}/offsets")
        for row, each in enumerate(examples):
            each.described[kind.name] = joined[offsets[row] : offsets[row + 1]]
    return examples
