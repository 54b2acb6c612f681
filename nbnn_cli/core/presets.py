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
    def named(name: str = DEFAULT_PRESET, **overrides: Any) -> "Preset":
        """A preset with some fields of either settings replaced. With `objects`, its form for detection."""
        require_choice("preset", name, PRESETS)
        preset = (_FOR_DETECTION if overrides.get("objects") else PRESETS)[name]
        extracting = {field.name for field in fields(ExtractSettings)}
        return Preset(
            replace(preset.extract, **{key: value for key, value in overrides.items() if key in extracting}),
            replace(
                preset.index, **{key: value for key, value in overrides.items() if key not in extracting}
            ),
        )


PRESETS = {
    "fast": Preset(ExtractSettings(step=16), IndexSettings(position=0.7)),
    "balanced": Preset(ExtractSettings(), IndexSettings(position=0.7)),
    "best": Preset(ExtractSettings(("sift", "color-histogram")), IndexSettings(position=0.7)),
    "deep": Preset(ExtractSettings(("dinov2",), max_side=224), IndexSettings()),
}

# Objects are smaller than scenes, and may be anywhere.
_FOR_DETECTION = {
    "fast": Preset(ExtractSettings(max_side=640, step=32), IndexSettings()),
    "balanced": Preset(ExtractSettings(max_side=640, step=24), IndexSettings()),
    "best": Preset(ExtractSettings(max_side=640, step=16), IndexSettings()),
    "deep": Preset(ExtractSettings(("dinov2",), max_side=322), IndexSettings()),
}
