"""`nbnn merge`: the shards of a job, or features files of different kinds or photos, become one file."""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nbnn_cli.core.descriptors import DescriptorKind
from nbnn_cli.core.errors import NbnnError, listed
from nbnn_cli.core.photos import OK, Photo
from nbnn_cli.core.settings import WHOLE, require
from nbnn_cli.reports.prediction_table import write_prediction_csv
from nbnn_cli.runtime.digests import digest_of
from nbnn_cli.runtime.file_kinds import CSV
from nbnn_cli.runtime.outputs import AnyPath, as_paths, check_outputs
from nbnn_cli.runtime.progress import progress
from nbnn_cli.stages.merge_model import merge_model
from nbnn_cli.storage.container import KEYS, Header, Reader, stored_kind, writing
from nbnn_cli.storage.earlier import stored_keys
from nbnn_cli.storage.features import put_kinds, read_kinds
from nbnn_cli.storage.joined_photos import join_photos
from nbnn_cli.storage.photos import append_photos, append_sketches, read_photos, with_sketches
from nbnn_cli.storage.predictions import KINDS

_MERGEABLE = ("features", "index", "distances", "weights", *KINDS)


def merge(parts: Sequence[AnyPath], output: AnyPath, *, csv: AnyPath | None = None) -> Path:
    """Join the shards of a job, or features files of different descriptors or photos, as `nbnn merge` does.

    Args:
        parts: The files to join, in any order. An index, its distances and its weights make a model.
        output: The file to write.
        csv: For predictions, a table to write as well.

    Returns:
        The path of `output`.

    Example:
        >>> merge(["features-0.h5", "features-1.h5"], "features.h5")
    """
    paths, target = as_paths(parts), Path(output)
    require(bool(paths), "Name the files to merge.")
    headers = [_header(path) for path in paths]
    kinds = [header.kind for header in headers]
    is_model = "weights" in kinds or set(kinds) == {"index", "distances"}
    check_outputs([(output, stored_kind("model" if is_model else kinds[0])), (csv, CSV)], paths)
    if csv is not None and headers[0].kind not in KINDS:
        raise NbnnError(f"{paths[0]} holds no predictions to write as CSV. Drop --csv.")
    if is_model:
        merge_model(paths, kinds, target)
    elif len(paths) > 1 and all((header.kind, header.shard) == ("features", WHOLE) for header in headers):
        _join_features(paths, target)
    else:
        _join_shards(_in_order(paths, headers), replace(headers[0], shard=WHOLE), target)
    if csv is not None:
        write_prediction_csv(target, csv)
    return target


def _header(path: Path) -> Header:
    with Reader(path, *_MERGEABLE) as reader:
        return reader.header


def _in_order(paths: Sequence[Path], headers: Sequence[Header]) -> list[Path]:
    jobs = [(header.job, header.shard.total, header.format_version) for header in headers]
    usual = jobs.index(max(jobs, key=jobs.count))
    total = headers[usual].shard.total
    by_number = defaultdict(list)
    for path, header, job in zip(paths, headers, jobs, strict=True):
        if job != jobs[usual]:
            raise NbnnError(
                f"{path} is not a shard of the same job as {paths[usual]}: "
                f"{_job_difference(header, headers[usual])}. Leave it out, or run it again like the others."
            )
        by_number[header.shard.number].append(path)
    for number, given in by_number.items():
        if len(given) > 1:
            raise NbnnError(f"Shard {number}/{total} is repeated: {listed(given)}. Give each shard once.")
    # Lazily, since a mistyped N in --shard I/N may be in the billions.
    missing = (f"{number}/{total}" for number in range(total) if number not in by_number)
    if first := list(itertools.islice(missing, 12)):
        more = total - len(by_number) - len(first)
        names = ", ".join(first) + (f" and {more:,} more" if more else "")
        raise NbnnError(f"Missing beside {paths[0]}: shard {names}. Run it with --shard, and merge all.")
    return [by_number[number][0] for number in range(total)]


def _job_difference(header: Header, usual: Header) -> str:
    if header.kind != usual.kind:
        return f"it holds {header.kind}, not {usual.kind}"
    if header.format_version != usual.format_version:
        return f"it has format version {header.format_version}, not {usual.format_version}"
    if header.shard.total != usual.shard.total:
        return f"it is shard {header.shard}, not one of {usual.shard.total}"
    ours, theirs = header.inputs | header.settings, usual.inputs | usual.settings
    return "they differ in " + listed(key for key in ours | theirs if ours.get(key) != theirs.get(key))


def _join_shards(paths: Sequence[Path], header: Header, target: Path) -> None:
    with writing(target, header) as writer, progress("Merging", len(paths), "file") as bar:
        for path in paths:
            with Reader(path) as reader:
                if header.kind != "index" or path == paths[0]:
                    writer.extend(reader)
                elif reader.has("index"):  # Every shard of an index has all the photos.
                    writer.extend(reader, "index")
            bar.update()


@dataclass(frozen=True)
class _Part:
    """A whole features file."""

    path: Path
    folder: str
    digest: str
    photos: list[Photo]
    kinds: list[DescriptorKind]

    @property
    def imported(self) -> bool:
        """Whether it was imported. If so, its digests may be of descriptors, and its photos may be absent."""
        return all(kind.is_imported for kind in self.kinds)


def _read_part(path: Path) -> _Part:
    with Reader(path) as reader:
        return _Part(
            path,
            reader.header.folder,
            reader.digest,
            with_sketches(reader, read_photos(reader)),
            read_kinds(reader),
        )


def _join_features(paths: Sequence[Path], target: Path) -> None:
    with contextlib.ExitStack() as stack:
        readers = [stack.enter_context(Reader(path)) for path in paths]
        kinds = {frozenset(kind.name for kind in read_kinds(reader)) for reader in readers}
        if len(kinds) == 1 and len({reader.digest for reader in readers}) > 1:
            join_photos(readers, target)
        else:
            _join_kinds([_read_part(path) for path in paths], target)


def _join_kinds(parts: Sequence[_Part], target: Path) -> None:
    trusted = sorted(parts, key=lambda part: part.imported)
    origin: dict[str, Path] = {}
    for part in parts:
        _require_same_photos(trusted[0], part)
        for kind in part.kinds:
            if kind.name in origin:
                raise NbnnError(
                    f"{origin[kind.name]} and {part.path} both hold {kind.name} descriptors. Merge files "
                    "with different kinds or different photos, or the shards of one job."
                )
            origin[kind.name] = part.path

    inputs = {"features": digest_of([part.digest for part in parts])}
    with writing(target, Header("features", {}, inputs, trusted[0].folder)) as writer:
        put_kinds(writer, [kind for part in parts for kind in part.kinds])
        tables = (part.photos for part in trusted)
        photos = [_most_complete(versions) for versions in zip(*tables, strict=True)]
        append_photos(writer, photos)
        append_sketches(writer, photos)
        for part in parts:
            with Reader(part.path) as reader:
                for number, kind in enumerate(part.kinds):
                    into = f"descriptors/{list(origin).index(kind.name)}"
                    writer.extend(reader, f"descriptors/{number}", into)
                if part is trusted[0]:
                    writer.append_strings(KEYS, stored_keys(reader))


def _require_same_photos(first: _Part, second: _Part) -> None:
    both, imported = f"{first.path} and {second.path}", first.imported or second.imported
    how = "and import with --photos" if imported else "with the same options"
    advice = f"Make both from the same photos, {how}."
    if odd := sorted({photo.path for photo in first.photos} ^ {photo.path for photo in second.photos}):
        raise NbnnError(f"{both} hold different photos: only one has {listed(odd, 3)}. {advice}")
    fields = {"label": "label", "group": "group", "boxes": "annotation", "width": "size", "height": "size"}
    fields |= {} if imported else {"digest": "pixels"}
    for one, other in zip(first.photos, second.photos, strict=True):
        for field, what in fields.items():
            values = getattr(one, field), getattr(other, field)
            if values[0] != values[1] and (all(values) or field == "boxes"):
                raise NbnnError(f"{both} differ in the {what} of {one.path}. {advice}")


def _most_complete(versions: Sequence[Photo]) -> Photo:
    best = max(versions, key=lambda photo: (photo.status == OK, photo.width > 0))
    return replace(
        best, label=max(each.label for each in versions), group=max(each.group for each in versions)
    )
