"""The weights, and a record of their learning. Weights, model and predictions files share the layout."""

from collections.abc import Iterable
from dataclasses import fields
from typing import Any

from nbnn_cli.core.weights import Weights, WindowWeights
from nbnn_cli.storage.container import Reader, Writer
from nbnn_cli.storage.detectors import put_detectors, read_detectors
from nbnn_cli.storage.novelty import put_novelty, read_novelty

_ARRAYS = ("alpha", "beta", "bias")
_OPTIONAL_ARRAYS = ("probe", "peaks")
_WINDOW_ARRAYS = tuple(array.name for array in fields(WindowWeights))


def put_weights(writer: Writer, weights: Weights) -> None:
    for name in (*_ARRAYS, *_OPTIONAL_ARRAYS):
        if (array := getattr(weights, name)) is not None:
            writer.put(f"weights/{name}", array)
    for name in _WINDOW_ARRAYS if weights.window else ():
        writer.put(f"weights/window/{name}", getattr(weights.window, name))
    put_detectors(writer, weights.detectors)
    writer.put_json("weights", "form", {"normalised": weights.normalised, "temperature": weights.temperature})
    if weights.novelty:
        put_novelty(writer, weights.novelty)


def read_weights(reader: Reader) -> Weights:
    window = None
    if reader.has("weights/window"):
        window = WindowWeights(*(reader.array(f"weights/window/{name}") for name in _WINDOW_ARRAYS))
    alpha, beta, bias = (reader.array(f"weights/{name}") for name in _ARRAYS)
    probe, peaks = (
        reader.array(f"weights/{name}") if reader.has(f"weights/{name}") else None
        for name in _OPTIONAL_ARRAYS
    )
    return Weights(
        alpha,
        beta,
        bias,
        **reader.json("weights", "form"),
        window=window,
        probe=probe,
        peaks=peaks,
        detectors=read_detectors(reader),
        novelty=read_novelty(reader),
    )


def put_training(writer: Writer, digests: Iterable[str], record: dict[str, Any]) -> None:
    """`digests` are those of the photos that were learned from. `record` is JSON, of any length."""
    writer.put_strings("training/digests", sorted(set(digests)))
    writer.put_document("training/record", record)


def learned_digests(reader: Reader) -> set[str]:
    return set(reader.strings("training/digests"))


def training_record(reader: Reader) -> dict[str, Any]:
    return reader.document("training/record")
