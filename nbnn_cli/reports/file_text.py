"""What `nbnn info` finds, as text for the terminal."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from nbnn_cli.core.errors import counted, listed
from nbnn_cli.core.photos import OK
from nbnn_cli.reports.text import table
from nbnn_cli.runtime.memory import MEGABYTE


def contents_text(info: Mapping[str, Any]) -> str:
    """The short form, which a stage prints about the file that it wrote."""
    rows = _photo_rows(info, "labels", "predicted") if "photos" in info else []
    for kind in info.get("descriptors", ()):
        count = f"{kind['count']:,} of " if "count" in kind else ""
        rows.append(("Descriptors", f"{kind['name']}: {count}{kind['dimensions']} × {kind['dtype']}"))
    if "holds_network" in info:
        rows.append(("Network", "in this file" if info["holds_network"] else "read from its checkpoint"))
    rows += [
        (key.capitalize(), listed(info[key], 8))
        for key in ("classes", "objects", "channels")
        if info.get(key)
    ]
    rows += [(name.capitalize(), value) for name, value in info.get("histograms", {}).items()]
    return "\n\n".join([table(rows, left=2), *([_searches(info["searches"])] if "searches" in info else [])])


def predicted_text(info: Mapping[str, Any]) -> str:
    return table(_photo_rows(info, "predicted"), left=2)


def info_text(info: Mapping[str, Any], training: str) -> str:
    """`training` says what to expect of a model or of weights."""
    if info["kind"] == "cache":
        entries = f"{info['entries']:,}, of {counted(info['recipes'], 'recipe')}"
        size = f"{info['bytes'] / MEGABYTE:,.1f} MB"
        return table([("Kind", "cache, safe to delete"), ("Entries", entries), ("Size", size)], left=2)
    identity = [
        ("Kind", info["kind"] + ("" if info["shard"] == "0/1" else f", shard {info['shard']}")),
        ("Made by", f"{info['software']}, format version {info['format_version']}"),
        ("Digest", info["digest"]),
        *([("Folder", info["folder"])] if info["folder"] else []),
    ]
    origin = [(name, json.dumps(value, ensure_ascii=False)) for name, value in info["settings"].items()]
    parts = [table(identity, left=2), contents_text(info), training]
    parts += [
        table([(title, ""), *((f"  {name}", value) for name, value in rows)], left=2)
        for title, rows in (("Settings", origin), ("Inputs", list(info["inputs"].items())))
        if rows
    ]
    return "\n\n".join(filter(None, parts))


def _photo_rows(info: Mapping[str, Any], *tallies: str) -> list[tuple[str, str]]:
    failed = ", ".join(f"{count:,} {status}" for status, count in info["statuses"].items() if status != OK)
    rows = [("Photos", f"{info['photos']:,}" + (f" ({failed})" if failed else ""))]
    for key in filter(info.get, tallies):
        rows.append(
            (key.capitalize(), listed((f"{name} ({count:,})" for name, count in info[key].items()), 8))
        )
    return rows


def _searches(searches: Sequence[Mapping[str, Any]]) -> str:
    """One row per channel and backend, with the worst quality among its reference sets."""
    grouped = defaultdict(list)
    for each in searches:
        grouped[each["channel"], each["backend"]].append(each)
    rows = [
        [
            channel,
            backend,
            len(sets),
            f"{sum(each['references'] for each in sets):,}",
            f"{min(each['recall'] for each in sets):.3f}",
            f"{max(each['sum_error'] for each in sets):.2%}",
        ]
        for (channel, backend), sets in grouped.items()
    ]
    return table(
        [["Channel", "Backend", "Sets", "References", "Least recall", "Greatest sum error"], *rows], left=2
    )
