"""Optimal Naive Bayes Nearest Neighbor.

The names here are the public API, and everything else is internal. Each is imported when first used, so
that the command line starts at once.
"""

import importlib
import os
from typing import Any

# ONNX Runtime sends telemetry, and stores a device identifier, unless this is set before it loads.
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ.get("ORT_DISABLE_TELEMETRY") or "1"

_NAMES = {
    "api.estimator": ("NBNNClassifier",),
    "api.model": ("Model",),
    "core.errors": ("NbnnError",),
    "core.predictions": ("Detection", "Prediction"),
    "core.presets": ("Preset",),
    "core.settings": (
        *("DetectSettings", "ExtractSettings", "IndexSettings", "LearnSettings"),
        *("PhotoSettings", "Shard", "SplitSettings"),
    ),
    "stages.classify": ("classify",),
    "stages.detect": ("detect",),
    "stages.evaluate": ("evaluate",),
    "stages.extract": ("extract",),
    "stages.find": ("find",),
    "stages.index": ("index",),
    "stages.learn": ("learn",),
    "stages.distances": ("distances",),
    "stages.merge": ("merge",),
    "stages.predict": ("predict",),
    "stages.split": ("split",),
    "stages.train": ("train",),
    "stages.update": ("update",),
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}

__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
