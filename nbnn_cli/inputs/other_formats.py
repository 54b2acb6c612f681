"""Image and video formats that nbnn cannot read, each with advice on how to convert it."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from nbnn_cli.core.errors import counted, listed
from nbnn_cli.inputs.folders import is_photo, stem_of, suffix_of


class OtherFormat(NamedTuple):
    name: str
    advice: str


VIDEO = OtherFormat("video", "Save frames as photos, as `ffmpeg -i IN -vf fps=1 frame%04d.jpg` does")
_SUFFIXES = {
    VIDEO: "mp4 mov avi mkv m4v mts m2ts mpg mpeg wmv asf webm 3gp flv",
    OtherFormat("RAW", "Export JPEGs, as `darktable-cli IN OUT.jpg` does"): (
        "dng nef nrw cr2 cr3 crw arw srf sr2 raf orf rw2 rwl pef srw x3f 3fr iiq erf kdc dcr mrw gpr raw"
    ),
    OtherFormat("microscopy or medical", "Save TIFFs with Fiji, or with `bfconvert IN OUT.tif`"): (
        "czi nd2 lif lsm oib oif oir vsi ims svs ndpi dm3 dm4 mrc dcm nii nrrd"
    ),
    OtherFormat("PSD, JPEG XL, FITS or other image", "Save PNGs, as `magick IN OUT.png` does"): (
        "psd xcf jxl exr hdr tga pcx fits fit"
    ),
}
_BY_SUFFIX = {f".{suffix}": kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}


def other_format(name: str) -> OtherFormat | None:
    return _BY_SUFFIX.get(suffix_of(name))


def left_out(folder: Path, files: Sequence[str], has_classes: bool) -> list[str]:
    """A warning for each unsupported format among a folder's files.

    A file is not mentioned if a readable photo has the same stem, as with RAW+JPEG pairs.
    """
    stems = {stem_of(file) for file in files if is_photo(file)}
    subfolders = {stem.partition("/")[0] for stem in stems}
    by_format = defaultdict(list)
    for file in files:
        if (kind := other_format(file)) and stem_of(file) not in stems:
            by_format[kind].append(file)
    messages = []
    for kind, names in by_format.items():
        gone = sorted({name.partition("/")[0] for name in names if "/" in name} - subfolders)
        loss = f" No photo is left in {listed(gone)}{', so there is no such class' if has_classes else ''}."
        messages.append(
            f"Left out {counted(len(names), f'{kind.name} file')} in {folder}, which nbnn does not read: "
            f"{listed(names, 3)}.{loss if gone else ''} {kind.advice}."
        )
    return messages
