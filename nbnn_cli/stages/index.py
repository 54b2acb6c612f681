"""`nbnn index`: the training photos' descriptors become searchable reference sets."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from nbnn_cli.core.descriptors import Channel, DescriptorKind, Patches
from nbnn_cli.core.errors import NbnnError, suggestion
from nbnn_cli.core.settings import WHOLE, IndexSettings, Shard, require
from nbnn_cli.inputs.splits import chosen_part, warn_of_test_photos
from nbnn_cli.model.index import plan_index, slots_of
from nbnn_cli.runtime.output_record import Record
from nbnn_cli.runtime.outputs import AnyPath, check_outputs
from nbnn_cli.runtime.threads import single_threaded_blas
from nbnn_cli.search.embedding import in_region
from nbnn_cli.storage.axes import put_axes
from nbnn_cli.storage.container import Header, Reader, settings_of, stored_kind, writing
from nbnn_cli.storage.features import FeaturesFile
from nbnn_cli.storage.index import put_set
from nbnn_cli.storage.photos import append_photos, with_sketches


def index(
    features: AnyPath,
    output: AnyPath,
    settings: IndexSettings | None = None,
    *,
    split: AnyPath | None = None,
    part: str | None = None,
    shard: Shard = WHOLE,
    jobs: int | None = None,
) -> Path:
    """Build a searchable reference set for each class and channel, as `nbnn index` does.

    Args:
        features: A file from `extract`.
        output: The index file to write.
        settings: Which sets to build, and how they are searched. By default, what the preset of the
            features has, if they were extracted with one.
        split: A CSV file from `split`. Without it, every labelled photo is indexed.
        part: The part of the split to index. By default, "train".
        shard: The part of the classes to do. `merge` joins the parts.
        jobs: Threads. By default, one per CPU.

    Returns:
        The path of `output`.

    Example:
        >>> index("features.h5", "index.h5", IndexSettings(position=0.8), split="split.csv")
    """
    check_outputs([(output, stored_kind("index"))], [features, split])
    with Reader(Path(features), "features") as reader, single_threaded_blas():
        reader.require_whole()
        source = FeaturesFile(reader)
        settings = settings or source.index_settings
        require(
            not settings.local or shard == WHOLE, "--local cannot go with --shard: all classes share one set."
        )
        source.choose_objects(settings.objects)
        known = with_sketches(reader, source.photos) if settings.group_copies else source.photos
        chosen, inputs = chosen_part(known, split, part or ("train" if split else None))
        warn_of_test_photos([] if split else known, features)

        def patches(number: int, channel: Channel) -> Patches:
            row, photo = chosen[number]
            return in_region(source.patches(row, channel.descriptor), photo, channel)

        name = f"{features} (part {part or 'train'} of {split})" if split else features
        plan = plan_index(
            [photo for _, photo in chosen],
            patches,
            _chosen_kinds(source.kinds, settings, features),
            settings,
            name,
        )
        classes = {plan.axes.classes[number] for number in shard.of(len(plan.axes.classes))}
        sets = plan.built_sets([slot for slot in slots_of(plan.axes) if slot[0].label in classes], jobs)
        inputs |= {"features": reader.digest}
        seed = Record(Path(split).parent).seed_of(Path(split)) if split else None
        earlier = reader.header.history | {"training": inputs | {"photos": len(plan.photos), "seed": seed}}
        header = Header("index", settings_of(settings), inputs, reader.header.folder, shard, earlier=earlier)
        with writing(Path(output), header) as writer, contextlib.closing(sets):
            put_axes(writer, plan.axes)
            append_photos(writer, plan.photos)
            for slot, built in sets:
                put_set(writer, plan.axes, slot, built)
    return Path(output)


def remembered_settings(features: AnyPath) -> IndexSettings:
    """The defaults of `index` for a features file."""
    with Reader(Path(features), "features") as reader:
        return FeaturesFile(reader).index_settings


def _chosen_kinds(
    kinds: Sequence[DescriptorKind], settings: IndexSettings, source: object
) -> tuple[DescriptorKind, ...]:
    names = [kind.name for kind in kinds if not kind.is_summary]
    for name in settings.descriptors:
        if name not in names:
            raise NbnnError(f"{source} has no {name!r} descriptors. {suggestion(name, names)}")
    return tuple(kind for kind in kinds if not settings.descriptors or kind.name in settings.descriptors)
