"""What `nbnn info` finds, as text for the terminal."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nbnn_cli.core.errors import counted, listed
from nbnn_cli.core.photos import OK
from nbnn_cli.core.settings import DetectSettings
from nbnn_cli.reports.text import table
from nbnn_cli.runtime.memory import MEGABYTE
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.head import read_head
from nbnn_cli.storage.predictions import read_predictions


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


def counts_text(predictions: Path) -> str:
    """How many objects of each class a detector has counted, and from which score. Empty for other models."""
    with Reader(predictions) as reader:
        own, given = read_head(reader).min_scores, reader.header.settings.get("min_score")
        if not own:
            return ""
        asked, totals = DetectSettings(min_score=given).min_scores, Counter[str]()
        for each in read_predictions(reader):
            totals.update(each.counts)
    scores = {name: asked.get(name, asked.get("", score)) for name, score in own.items()}
    rows = [
        [name, f"{totals[name]:,}", "by photo" if score is None else f"{score:g}"]
        for name, score in scores.items()
    ]
    return table([["Object", "Counted", "Threshold (--min-score)"], *rows])


def info_text(info: Mapping[str, Any], training: str) -> str:
    """`training` says what to expect of a model or of weights."""
    if info["kind"] == "cache":
        entries = f"{info['entries']:,}, of {counted(info['recipes'], 'recipe')}"
        size = f"{info['bytes'] / MEGABYTE:,.1f} MB"
        kind = "cache, in the subfolders nbnn-*, which are safe to delete"
        return table([("Kind", kind), ("Entries", entries), ("Size", size)], left=2)
    identity = [
        ("Kind", info["kind"] + ("" if info["shard"] == "0/1" else f", shard {info['shard']}")),
        ("Made by", f"{info['software']}, format version {info['format_version']}"),
        ("Digest", info["digest"]),
        *([("Folder", info["folder"])] if info["folder"] else []),
    ]
    origin = [(name, json.dumps(value, ensure_ascii=False)) for name, value in info["settings"].items()]
    parts = [table(identity, left=2), contents_text(info), training]
    parts.append(_omega_text(info) if "alpha" in info.get("omega", ()) else "")
    parts += [
        table([(title, ""), *((f"  {name}", value) for name, value in rows)], left=2)
        for title, rows in (("Settings", origin), ("Inputs", list(info["inputs"].items())))
        if rows
    ]
    return "\n\n".join(filter(None, parts))


def _omega_text(info: Mapping[str, Any]) -> str:
    """The paper's weights ω: each class's α and β on its own reference sets."""
    omega, rows = info["omega"], []
    energies = list(zip(info["classes"], omega["alpha"], omega["beta"], strict=True))
    for name, alpha, beta in zip(
        info["objects"], omega.get("window/alpha", ()), omega.get("window/beta", ()), strict=False
    ):
        energies.append((name, alpha, beta[0]))
    for number, (name, alpha, beta) in enumerate(energies):
        title = name if number < len(info["classes"]) else f"window of {name}"
        own = [
            (each["part"], row)
            for each, row in zip(info["sets"], alpha, strict=True)
            if each["label"] == name
        ]
        for place, channel in enumerate(info["channels"]):
            used = [(part, row[place]) for part, row in own if row[place]]
            text = ", ".join(f"{value:.6g}" + f" ({part})" * (len(own) > 1) for part, value in used)
            rows.append((title, channel, text or "0", f"{beta[place] + 0:.6g}"))
    if "probe_norms" in omega and not np.any(omega["alpha"]):
        norms = zip(info["classes"], omega["probe_norms"], strict=True)
        rows_of_probe = [(name, *(f"{norm:.3g}" for norm in each)) for name, each in norms]
        heading = "Weights ω: α and β are 0, and probes decide. Each class's norm for each pooled vector:"
        return f"{heading}\n{table(rows_of_probe)}"
    heading = "Weights ω, on each class's own references. --json has all the weights."
    return f"{heading}\n{table([('Class', 'Channel', 'α', 'β'), *rows], left=2)}"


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
