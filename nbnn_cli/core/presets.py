"""Named settings for `nbnn train`."""

from dataclasses import dataclass, fields, replace
from typing import Any

from nbnn_cli.core.settings import ExtractSettings, IndexSettings, require_choice

DEFAULT_PRESET = "balanced"


@dataclass(frozen=True)
class Preset:
    extract: ExtractSettings
    index: IndexSettings

    @staticmethod
    def named(name: str = DEFAULT_PRESET, *, for_detection: bool = False, **overrides: Any) -> "Preset":
        """A preset with some fields of either settings replaced. `objects` imply its form `for_detection`."""
        require_choice("preset", name, PRESETS)
        preset = (_FOR_DETECTION if for_detection or overrides.get("objects") else PRESETS)[name]
        extracting = {field.name for field in fields(ExtractSettings)}
        for key in overrides:
            require_choice(
                "setting", key, sorted(extracting | {field.name for field in fields(IndexSettings)})
            )
        return Preset(
            replace(preset.extract, **{key: value for key, value in overrides.items() if key in extracting}),
            replace(
                preset.index, **{key: value for key, value in overrides.items() if key not in extracting}
            ),
        )


_COLOUR = ("sift", "color-histogram")
_MORE_COLOUR = ("sift", "opponent-sift", "color-histogram")

PRESETS = {
    "fast": Preset(ExtractSettings(step=16, cell_sizes=(4, 10)), IndexSettings(position=0.8)),
    "balanced": Preset(ExtractSettings(_COLOUR, step=12, cell_sizes=(4, 8, 12)), IndexSettings(position=0.8)),
    "best": Preset(
        ExtractSettings(_MORE_COLOUR, step=12, cell_sizes=(3, 5, 8, 12)), IndexSettings(position=0.8)
    ),
    "deep": Preset(ExtractSettings(("dinov2",), max_side=224), IndexSettings(class_means=True)),
}

# An object is smaller than a scene, and its place says less.
_LARGE = ExtractSettings(max_side=640, cell_sizes=(6, 12))
_FOR_DETECTION = {
    "fast": Preset(replace(_LARGE, step=32), IndexSettings(position=0.5)),
    "balanced": Preset(replace(_LARGE, descriptors=_COLOUR, step=24), IndexSettings(position=0.5)),
    "best": Preset(replace(_LARGE, descriptors=_MORE_COLOUR, step=20), IndexSettings(position=0.5)),
    "deep": Preset(ExtractSettings(("dinov2",), max_side=322), IndexSettings()),
}
