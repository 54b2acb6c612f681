"""`nbnn info`: what a file is, what it holds and what made it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from nbnn_cli.bayes.model_file import describe_bayes
from nbnn_cli.core.settings import NETWORK
from nbnn_cli.inputs.cache import cache_size
from nbnn_cli.model.index import Index
from nbnn_cli.runtime.outputs import AnyPath
from nbnn_cli.storage.axes import read_axes
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.features import FeaturesFile, read_kinds
from nbnn_cli.storage.head import read_learned
from nbnn_cli.storage.index import read_index
from nbnn_cli.storage.photos import each_photo
from nbnn_cli.storage.predictions import predicted_counts


def info(path: AnyPath, verify: bool = True) -> dict[str, Any]:
    """A description as JSON values. `verify` first checks every checksum in the file."""
    if Path(path).is_dir():
        return {"kind": "cache", **cache_size(Path(path))}
    with Reader(Path(path)) as reader:
        if verify:
            reader.verify()
        found: dict[str, Any] = asdict(reader.header) | {
            "shard": str(reader.header.shard),
            "software": reader.software,
            "digest": reader.stated_digest,
        }
        if reader.has("photos"):
            found |= _photo_counts(reader)
        if reader.header.kind == "model":
            found["paths"] = reader.strings("photos/path")
        if reader.has("descriptors"):
            found["descriptors"] = [kind.as_json() for kind in read_kinds(reader)]
            if reader.header.kind == "model" and any(
                kind["name"] == NETWORK for kind in found["descriptors"]
            ):
                found["holds_network"] = reader.has("network")
        if reader.header.kind == "features":
            features = FeaturesFile(reader)
            for kind in found["descriptors"]:
                kind["count"] = features.count(kind["name"])
        if reader.has("axes"):
            axes = read_axes(reader)
            found |= {"classes": axes.classes, "objects": axes.objects, "channels": axes.channel_names}
            found["sets"] = [each._asdict() for each in axes.sets]
        if reader.has("index"):
            found["searches"] = _searches(read_index(reader))
        if reader.has("predictions"):
            found["predicted"] = predicted_counts(reader)
        if reader.has("training"):
            learned = read_learned(reader)
            found |= {"training": learned.record.as_json(), "omega": _omega(learned.head.arrays())}
        if reader.header.kind == "bayes":
            found["histograms"] = dict(describe_bayes(reader))
        return found


def _omega(arrays: Mapping[str, Any]) -> dict[str, Any]:
    """The weights of the energy (eq. 10). Of a probe, which has thousands, only its norm per pooling."""
    names = ("alpha", "beta", "bias", "peaks", "window/alpha", "window/beta", "window/gain", "window/power")
    omega = {name: arrays.get(f"weights/{name}") for name in names}
    if (probe := arrays.get("weights/probe")) is not None:
        omega["probe_norms"] = np.linalg.norm(probe, axis=2)
    return {name: array.tolist() for name, array in omega.items() if array is not None}


def _photo_counts(reader: Reader) -> dict[str, Any]:
    labels, statuses = Counter[str](), Counter[str]()
    for photo in each_photo(reader):
        labels[photo.label] += 1
        statuses[photo.status] += 1
    del labels[""]
    return {"photos": statuses.total(), "labels": dict(sorted(labels.items())), "statuses": dict(statuses)}


def _searches(index: Index) -> list[dict[str, Any]]:
    return [
        {
            "set": "all classes" if index.axes.is_merged(index.axes.channels[number]) else str(members),
            "channel": index.axes.channel_names[number],
            "backend": summary.backend,
            "references": summary.references,
            "bytes": summary.bytes,
            **asdict(summary.quality),
        }
        for (members, number), summary in index.summaries.items()
    ]
