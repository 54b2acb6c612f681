"""A digest of the code that computes results, so that an experiment never reuses what other code made."""

import functools
from importlib.metadata import version
from pathlib import Path

from nbnn_cli.runtime.digests import digest_of, file_digest

_PACKAGE = Path(__file__).parents[1]
_UNUSED_BY_STAGES = ("api", "bayes", "cli", "labelling", "reports")
"""Nothing in these packages shapes a stage's numbers."""
_SOURCES = (".py", ".c", ".h")
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "pillow", "hnswlib", "swiglpk", "onnxruntime")


def code_digest() -> str:
    """Of the sources as they are on disk now, and of the numerical libraries' versions."""
    names = (file.relative_to(_PACKAGE) for file in _PACKAGE.rglob("*") if file.suffix in _SOURCES)
    sources = {
        name.as_posix(): file_digest(_PACKAGE / name)
        for name in names
        if name.parts[0] not in _UNUSED_BY_STAGES
    }
    return digest_of([sources, _library_versions()])


@functools.cache
def _library_versions() -> list[str]:
    import cv2  # It comes under several package names.

    return [cv2.__version__, *map(version, _LIBRARIES)]
