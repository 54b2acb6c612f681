"""From the arguments of `nbnn label` to a session, and the two ways to use one: the page, and --suggest."""

import contextlib
import signal
import threading
import webbrowser
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock

from nbnn_cli.core.errors import NbnnError, counted, listed
from nbnn_cli.core.photos import Album, class_names
from nbnn_cli.core.predictions import UNLABELLED_FOLDERS
from nbnn_cli.core.presets import AUTO_PRESET, Preset
from nbnn_cli.core.settings import PhotoSettings, require
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.inputs.albums import find_photos
from nbnn_cli.inputs.folders import suffix_of
from nbnn_cli.inputs.photo_lists import LIST_SUFFIXES
from nbnn_cli.inputs.training_folders import as_sorted
from nbnn_cli.labelling.finish import Finish, standing_sentences
from nbnn_cli.labelling.label_file import LabelFile, names_in
from nbnn_cli.labelling.ledger import Ledger
from nbnn_cli.labelling.pile import Pile
from nbnn_cli.labelling.session import Session
from nbnn_cli.model.preset_choice import settled
from nbnn_cli.model.trained import TrainedModel
from nbnn_cli.runtime.outputs import check_outputs, write_error
from nbnn_cli.runtime.progress import log, progress
from nbnn_cli.runtime.threads import single_threaded_blas
from nbnn_cli.storage.container import Header, Reader
from nbnn_cli.storage.model import loaded_model

_PATIENCE_SECONDS = 10.0
"""How long Ctrl-C waits for the photos that are still being described."""


@dataclass(frozen=True)
class Request:
    """The arguments of `nbnn label`."""

    photos: Sequence[Path]
    csv: Path
    model: Path | None = None
    output: Path | None = None
    sort: Path | None = None
    labels: str = "folders"
    preset: str | None = None
    deep_model: str | None = None
    jobs: int | None = None


def suggest(request: Request, count: int) -> list[str]:
    """The paths of the photos to label next, from the CSV's folder. The CSV is only read."""
    with opened(request) as finish:
        session = finish.session
        with progress("Describing", session.to_describe) as bar:
            session.advise_once(bar.update)
        if session.advice is None:
            raise NbnnError(f"No photo in {listed(request.photos)} could be read. Check the files.")
        for sentence in [*standing_sentences(session), *([finish.write_model()] if request.output else [])]:
            log.info(sentence)
        return [session.pile.names[row] for row in session.questions(count)]


def label(request: Request, port: int, browser: bool, announce: Callable[[str], object]) -> list[str]:
    """Serve the page until the user finishes, there or with Ctrl-C. Returns what to tell them then."""
    from nbnn_cli.labelling.server import serve

    with opened(request) as finish:
        ended = threading.Event()
        address = serve(finish, port, ended.set)
        finish.session.save()
        finish.session.start()
        try:
            # For the first Ctrl-C only. A second one stops at once, as in every other command.
            usual = signal.signal(signal.SIGINT, signal.default_int_handler)
            try:
                announce(address)
                if browser:  # A browser that runs in the terminal does not return.
                    threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
                ended.wait()
            except KeyboardInterrupt:
                log.info("\nFinishing. The labels are saved, and a second Ctrl-C stops at once.")
            signal.signal(signal.SIGINT, usual)
            finish.run(_PATIENCE_SECONDS)
        finally:
            finish.session.stop()
        return finish.summary


@contextlib.contextmanager
def opened(request: Request) -> Iterator[Finish]:
    """A session that has the CSV to itself, with the way to finish it."""
    csv, side = request.csv, request.csv.resolve().with_name(f"{request.csv.resolve().name}.nbnn")
    require(
        suffix_of(csv.name) in LIST_SUFFIXES, f"--csv must end in .csv, or `nbnn train` would not take {csv}."
    )
    require(not (request.model and request.preset), "--preset cannot go with --model, which has its own.")
    sorted_folder = request.sort or csv.with_name(f"{csv.stem}-sorted")
    album = find_photos(request.photos, PhotoSettings(labels=request.labels), [sorted_folder])
    check_outputs([csv, request.output], [photo.location(album.folder) for photo in album.photos])
    check_outputs([csv], [request.model])
    check_outputs([request.output], request.photos)
    base, header = _base(request.model) if request.model else (None, None)
    names, classes = names_in(csv, album, request.photos), base.axes.classes if base else ()
    with _locked(csv, side), single_threaded_blas():
        file, given = LabelFile(csv, album, names), _given(album, names, classes)
        ledger = Ledger(file, side / "classes.json", given, classes)
        if given and not file.exists() and any(source.is_dir() for source in request.photos):
            ledger.notice = (
                f"The subfolders {listed(sorted(set(given.values())))} have labelled "
                f"{counted(len(given), 'photo')}. If they are no classes, delete {csv}, and start again "
                "with --labels none."
            )
            log.info(ledger.notice)
        if strangers := sorted(ledger.decisions.labels.keys() - set(names)):
            log.warning(
                f"{csv} labels {counted(len(strangers), 'photo')} outside {listed(request.photos)}: "
                f"{listed(strangers, 3)}. Their rows are kept, but not used. Paths start at the CSV's folder."
            )
        start, extractor = (
            (header, base.extractor(request.deep_model)) if base and header else _preset(request)
        )
        pile = Pile(album, names, extractor, base, side, request.jobs)
        yield Finish(Session(pile, ledger), request.output, sorted_folder, start)


@contextlib.contextmanager
def _locked(csv: Path, side: Path) -> Iterator[None]:
    """The system frees the lock when its process ends, however it ends."""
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


def _base(model: Path) -> tuple[TrainedModel, Header]:
    with Reader(model, "model") as reader:
        base, header = loaded_model(reader), reader.header
    if base.axes.objects or base.axes.one_class:
        kind = "finds objects" if base.axes.objects else "has only one class"
        raise NbnnError(
            f"{model} {kind}, and `label` tells classes of whole photos apart. Leave out --model."
        )
    return base, header


def _preset(request: Request) -> tuple[Preset, Extractor]:
    asked: dict[str, Any] = {"deep_model": request.deep_model} if request.deep_model else {}
    return settled(Preset.named(request.preset or AUTO_PRESET, **asked))


def _given(album: Album, names: Sequence[str], classes: Sequence[str]) -> dict[str, str]:
    """The labels from subfolders and lists. Photos that --sort put aside have none."""
    photos = {
        name: photo
        for name, photo in zip(names, album.photos, strict=True)
        if photo.label and photo.label not in UNLABELLED_FOLDERS.values()
    }
    if len(photos) == len(names) and len(
        {photo.path.partition("/")[0] for photo in album.photos}
    ) == 1 == len(class_names(album.photos)):
        return {}  # A folder that holds every photo, such as DCIM, is no class.
    meant = as_sorted(Album(album.folder, list(photos.values())), classes).photos
    return {name: photo.label for name, photo in zip(photos, meant, strict=True)}
