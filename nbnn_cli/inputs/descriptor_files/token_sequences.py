"""Splitting a vision transformer's raw output into its class token, register tokens and patch grid."""

import math
from collections.abc import Sequence
from dataclasses import replace

from nbnn_cli.inputs.descriptor_files.catalogue import Entry
from nbnn_cli.inputs.descriptor_files.imported import Imported
from nbnn_cli.inputs.descriptor_files.named_arrays import GLOBAL
from nbnn_cli.inputs.descriptor_files.traits import Traits
from nbnn_cli.runtime.progress import log

_LEADING_TOKENS = {0: "", 1: "a class token and ", 5: "a class token, 4 registers and "}
"""The possible numbers of tokens before the patches, each with its wording in the log."""
_LEAST_SIDE = 7
"""The smallest grid that is recognised: 7 × 7 patches, as in ViT-B/32."""


def with_token_grids(entries: Sequence[Entry]) -> list[Entry]:
    """Interpret token sequences as square grids, for each kind whose length fits and is the same throughout.

    The class token becomes a separate global kind, and register tokens are dropped.
    """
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
                f"Read each photo's {len(first.vectors)} tokens as {_LEADING_TOKENS[leading]}a grid of "
                f"{side} × {side}. If the grid has another shape, save it as (rows, columns, dimensions)."
            )
            endings = ("", GLOBAL) if leading and kind + GLOBAL not in kinds else ("",)
            own = [_part_entry(entry, ending, side, leading) for entry in own for ending in endings]
        result += own
    return result


def _part_entry(entry: Entry, ending: str, side: int, leading: int) -> Entry:
    """An entry for only the class token of a sequence if `ending` is GLOBAL, or else for only its patches."""

    def read() -> Imported:
        found = entry.read()
        found = replace(found, scale=None, unused=found.unused + ("register tokens",) * (leading > 1))
        if ending == GLOBAL:
            return replace(found, vectors=found.vectors[:1])
        return replace(found, vectors=found.vectors[leading:], grid=(side, side))

    return replace(entry, kind=entry.kind + ending, read=read)
