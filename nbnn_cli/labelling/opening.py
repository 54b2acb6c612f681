"""Starting a run of `nbnn label`: checking its arguments, locking the CSV, and loading the first labels."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import filelock

from nbnn_cli.core.errors import NbnnError, counted, listed
from nbnn_cli.core.photos import Album
from nbnn_cli.core.predictions import UNLABELLED_FOLDERS
from nbnn_cli.core.presets import AUTO_PRESET, Preset
from nbnn_cli.core.settings import PhotoSettings, require
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.inputs.albums import find_photos, folder_label
from nbnn_cli.inputs.annotations.collection import annotate
from nbnn_cli.inputs.cache import cache_folder
from nbnn_cli.inputs.descriptions import with_levels
from nbnn_cli.inputs.folders import suffix_of
from nbnn_cli.inputs.photo_lists import LIST_SUFFIXES
from nbnn_cli.inputs.training_folders import as_sorted
from nbnn_cli.labelling.finish import Finish
from nbnn_cli.labelling.label_file import LabelFile, names_in
from nbnn_cli.labelling.ledger import Ledger
from nbnn_cli.labelling.objects.finish import ObjectsFinish, exports_beside
from nbnn_cli.labelling.objects.ledger import MarkLedger
from nbnn_cli.labelling.objects.marks import MarkFile, marks_of
from nbnn_cli.labelling.objects.session import ObjectsSession
from nbnn_cli.labelling.pile import Pile
from nbnn_cli.labelling.session import Session
from nbnn_cli.model.preset_choice import resolved_preset
from nbnn_cli.model.trained import TrainedModel
from nbnn_cli.runtime.atomic import write_error
from nbnn_cli.runtime.file_kinds import CSV, JSON
from nbnn_cli.runtime.outputs import check_outputs
from nbnn_cli.runtime.progress import log
from nbnn_cli.runtime.threads import single_threaded_blas
from nbnn_cli.storage.container import Header, Reader, stored_kind
from nbnn_cli.storage.model import loaded_model
from nbnn_cli.storage.model_versions import ModelVersion


@dataclass(frozen=True)
class Request:
    """The arguments of `nbnn label`."""

    photos: Sequence[Path]
    csv: Path
    model: Path | None = None
    output: Path | None = None
    json: Path | None = None
    sort: Path | None = None
    labels: str = "folders"
    preset: str | None = None
    deep_model: str | None = None
    cache: Path | None = None
    jobs: int | None = None
    objects: bool = False
    object_size: float | None = None
    annotations: Sequence[Path] = ()


@contextlib.contextmanager
def opened(request: Request) -> Iterator[Finish | ObjectsFinish]:
    """Open a session, with a lock on the CSV.

    Yields the object that finishes the run, which holds the session.
    """
    _check_options(request)
    csv = request.csv
    side = csv.resolve().with_name(
        f"{csv.resolve().name}.nbnn"
    )  # A folder for the lock, the state and the cache.
    sorted_folder = request.sort or csv.with_name(f"{csv.stem}-sorted")
    labels = "none" if request.objects else request.labels
    settings = PhotoSettings(labels=labels, object_size=request.object_size)
    excluded = [sorted_folder, exports_beside(csv)["yolo"], *request.annotations]
    album = find_photos(request.photos, settings, excluded)
    model, figures = (request.output, stored_kind("model")), (request.json, JSON)
    check_outputs([(csv, CSV), figures], [request.model])
    check_outputs([(csv, CSV), model, figures], [photo.location(album.folder) for photo in album.photos])
    check_outputs([model, figures], request.photos)
    base, header, version = _base(request.model, request.objects) if request.model else (None, None, None)
    names = names_in(csv, album, request.photos)
    with _locked(csv, side), single_threaded_blas():
        start, extractor = (
            (header, base.extractor(request.deep_model)) if base and header else _preset(request, album)
        )
        pile = Pile(album, names, extractor, base, cache_folder(request.cache) or side, request.jobs)
        outputs = request.output, request.json, start, version, request.photos
        if request.objects:
            imported = marks_of(annotate(album, request.annotations, settings, request.jobs).album, names)
            classes = base.axes.objects if base else ()
            marks = MarkLedger(MarkFile(csv, names), side / "marks.json", imported, classes)
            preset = start if isinstance(start, Preset) else None
            yield ObjectsFinish(
                *outputs, ObjectsSession(pile, marks, preset, replace(settings, partial=True))
            )
        else:
            yield Finish(*outputs, Session(pile, _ledger(request, album, names, base, side)), sorted_folder)


def _check_options(request: Request) -> None:
    """Refuse options that contradict each other."""
    csv, model, sort, preset = request.csv, request.model, request.sort, request.preset
    is_list = suffix_of(csv.name) in LIST_SUFFIXES
    require(is_list, f"--csv must end in .csv, or `nbnn train` would not take {csv}.")
    require(not (model and preset), "--preset cannot go with --model, which has its own.")
    if request.objects:
        require(not sort, "--sort is for classes of whole photos, and cannot go with --objects.")
        require(preset in (None, AUTO_PRESET, "deep"), "--objects needs the network. Leave out --preset.")
        require(not (model and request.object_size), "--model has its own scale. Leave out --object-size.")
    else:
        is_given = request.object_size or request.annotations
        require(not is_given, "--object-size and --annotations need --objects.")
    if sort and any(source.resolve().is_relative_to(sort.resolve()) for source in request.photos):
        raise NbnnError(f"{sort} holds the pile, and its copies would join it. Give --sort another folder.")


@contextlib.contextmanager
def _locked(csv: Path, side: Path) -> Iterator[None]:
    """Hold the lock on a CSV. The operating system releases it when the process ends, even by a crash."""
    lock = filelock.FileLock(side / "lock", blocking=False)
    try:
        side.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise NbnnError(
            f"Another `nbnn label` is already working on {csv}. Use its page, "
            "finish it, or choose another --csv."
        ) from None
    except OSError as error:
        raise write_error(side, error) from error
    try:
        yield
    finally:
        lock.release()


def _base(model: Path, objects: bool) -> tuple[TrainedModel, Header, ModelVersion]:
    """Load the starting model, and refuse one that does not suit the page."""
    with Reader(model, "model") as reader:
        base, header, version = loaded_model(reader), reader.header, ModelVersion.of(reader)
    if objects and base.axes.token_channel is None:
        raise NbnnError(f"{model} is no detector of the preset deep, as --objects needs. Leave out --model.")
    if base.axes.objects and not objects:
        raise NbnnError(f"{model} finds objects. Give --objects, or leave out --model.")
    if base.axes.one_class:
        raise NbnnError(f"{model} has only one class, and `label` tells classes apart. Leave out --model.")
    return base, header, version


def _preset(request: Request, album: Album) -> tuple[Preset, Extractor]:
    """The preset of a new model, and its extractor."""
    asked: dict[str, Any] = {"deep_model": request.deep_model} if request.deep_model else {}
    if request.objects:
        preset = Preset.named("deep", for_detection=True, **asked)
        return preset, with_levels(Extractor(preset.extract), album)
    preset, extractor = resolved_preset(Preset.named(request.preset or AUTO_PRESET, **asked))
    return preset, with_levels(extractor, album)


def _ledger(
    request: Request, album: Album, names: Sequence[str], base: TrainedModel | None, side: Path
) -> Ledger:
    """Open the ledger of the page for classes, and report labels that the user may not expect."""
    csv, classes = request.csv, base.axes.classes if base else ()
    file, given = LabelFile(csv, album, names), _given(album, names, classes)
    ledger = Ledger(file, side / "ledger.json", given, base.index.photos if base else ())
    if given and not file.exists() and any(source.is_dir() for source in request.photos):
        ledger.notice = (
            f"The subfolders {listed(sorted(set(given.values())))} have labelled "
            f"{counted(len(given), 'photo')}. If they are no classes, delete {csv}, and start again "
            "with --labels none."
        )
        log.info(ledger.notice)
    if outside := sorted(ledger.decisions.labels.keys() - set(names)):
        log.warning(
            f"{csv} labels {counted(len(outside), 'photo')} outside {listed(request.photos)}: "
            f"{listed(outside, 3)}. Their rows are kept, but not used. Paths start at the CSV's folder."
        )
    return ledger


def _given(album: Album, names: Sequence[str], classes: Sequence[str]) -> dict[str, str]:
    """The labels from subfolders and lists, by photo. Folders of --sort such as _unsure give no label."""
    photos = {
        name: photo
        for name, photo in zip(names, album.photos, strict=True)
        if photo.label and photo.label not in UNLABELLED_FOLDERS.values()
    }
    top = folder_label(album.photos[0].path)
    if all(photo.label == folder_label(photo.path) == top for photo in album.photos):
        return {}  # A single subfolder that holds all the photos, such as DCIM, is not a class.
    meant = as_sorted(Album(album.folder, list(photos.values())), classes).photos
    return {name: photo.label for name, photo in zip(photos, meant, strict=True)}
