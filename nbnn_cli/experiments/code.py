"""A digest of the code that computes results, so that an experiment never reuses what other code made.

Comments, docstrings and layout are left out, since rewording them changes no result.
"""

import ast
import functools
import re
from importlib.metadata import version
from pathlib import Path

from nbnn_cli.runtime.digests import digest_of

_PACKAGE = Path(__file__).parents[1]
_UNUSED_BY_STAGES = ("api", "bayes", "cli", "labelling", "reports")
"""Nothing in these packages shapes a stage's numbers."""
_SOURCES = (".py", ".c", ".h")
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "pillow", "hnswlib", "swiglpk", "onnxruntime")
_C_STRING_OR_COMMENT = re.compile(rb'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


def code_digest() -> str:
    """The digest of the sources as they are on disk now, and of the numerical libraries' versions."""
    names = (file.relative_to(_PACKAGE) for file in _PACKAGE.rglob("*") if file.suffix in _SOURCES)
    sources = {
        name.as_posix(): _source_digest((_PACKAGE / name).read_bytes(), name.suffix)
        for name in names
        if name.parts[0] not in _UNUSED_BY_STAGES
    }
    return digest_of([sources, _library_versions()])


@functools.cache
def _source_digest(source: bytes, suffix: str) -> str:
    if suffix != ".py":
        return digest_of(_C_STRING_OR_COMMENT.sub(rb"\1 ", source).decode(errors="replace").split())
    try:
        tree = ast.parse(source)
    except SyntaxError:  # A file that is being edited still needs a digest.
        return digest_of(source.hex())
    _remove_docstrings(tree)
    return digest_of(ast.dump(tree, annotate_fields=False))


def _remove_docstrings(node: ast.AST) -> None:
    if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
        node.body = [
            each
            for each in node.body
            if not (isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant))
        ]
        for each in node.body:
            _remove_docstrings(each)


@functools.cache
def _library_versions() -> list[str]:
    import cv2  # It comes under several package names.

    return [cv2.__version__, *map(version, _LIBRARIES)]
