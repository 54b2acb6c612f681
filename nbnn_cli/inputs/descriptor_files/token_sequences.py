"""A vision transformer's output as it comes: a class token, any register tokens, and then the patches."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace

from nbnn_cli.inputs.descriptor_files.catalogue import Entry
from nbnn_cli.inputs.descriptor_files.imported import Imported
from nbnn_cli.inputs.descriptor_files.named_arrays import GLOBAL
from nbnn_cli.inputs.descriptor_files.traits import Traits
from nbnn_cli.runtime.progress import log

_LEADING_TOKENS = {0: "", 1: "a class token and ", 5: "a class token, 4 registers and "}
_LEAST_SIDE = 7
"""Patches across, as in ViT-B/32."""


def with_token_grids(entries: Sequence[Entry]) -> list[Entry]:
    """Where all photos have the same number of tokens, and those fill a square, they become its grid."""
    result, kinds = [], dict.fromkeys(entry.kind for entry in entries)
    for kind in kinds:
        own = [entry for entry in entries if entry.kind == kind]
        first = own[0].read()
        side = math.isqrt(len(first.vectors))
        leading = len(first.vectors) - side**2
        fits = first.xy is None and not first.grid and side >= _LEAST_SIDE and leading in _LEADING_TOKENS
        if (
            fits
            and Traits.of(first).are_tokens
            and all(entry.read().vectors.shape == first.vectors.shape for entry in own)
        ):
            log.info(
                f"Took each photo's {len(first.vectors)} tokens for {_LEADING_TOKENS[leading]}a grid of "
                f"{side} × {side}. If the grid has another shape, save it as (rows, columns, dimensions)."
            )
            endings = ("", GLOBAL) if leading and kind + GLOBAL not in kinds else ("",)
            own = [
                replace(
                    entry, kind=kind + ending, read=functools.partial(_part, entry, ending, side, leading)
                )
                for entry in own
                for ending in endings
            ]
        result += own
    return result


def _part(entry: Entry, ending: str, side: int, leading: int) -> Imported:
    found = entry.read()
    found = replace(found, scale=None, unused=found.unused + ("register tokens",) * (leading > 1))
    if ending == GLOBAL:
        return replace(found, vectors=found.vectors[:1])
    return replace(found, vectors=found.vectors[leading:], grid=(side, side))
