"""Named settings for `nbnn train`."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

from nbnn_cli.core.settings import ExtractSettings, IndexSettings, patches_within, require_choice

AUTO_PRESET = "auto"
"""Has the settings of `deep`, until model/preset_choice.py decides between that and `balanced`."""


@dataclass(frozen=True)
class Preset:
    """How photos are described, and how they are indexed. `Preset.named` makes one."""

    extract: ExtractSettings
    index: IndexSettings
    name: str = field(default="", compare=False)
    asked: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """The keyword arguments of `named`."""

    @staticmethod
    def named(
        name: str = "balanced", *, for_detection: bool = False, one_class: bool = False, **overrides: Any
    ) -> "Preset":
        """A preset with some of its settings replaced.

        Args:
            name: "auto", "fast", "balanced", "best" or "deep". Training decides what "auto" means.
            for_detection: Use the preset's variant for finding objects. `objects` imply it.
            one_class: Use its variant for finding flaws. Training on one class does so by itself.
            overrides: Fields of `ExtractSettings` or `IndexSettings`.

        Returns:
            What `train` and `NBNNClassifier` take as `preset`.

        Example:
            >>> train("photos/", "model.h5", Preset.named("deep", deep_patches=400))
        """
        require_choice("preset", name, [AUTO_PRESET, *PRESETS])
        forms = _FOR_DETECTION if for_detection or overrides.get("objects") else PRESETS
        forms = forms | _FOR_ONE_CLASS if one_class else forms
        preset = forms["deep" if name == AUTO_PRESET else name]
        extracting, indexing = (
            {each.name for each in fields(kind)} for kind in (ExtractSettings, IndexSettings)
        )
        for key in overrides:
            require_choice("setting", key, sorted(extracting | indexing))
        extract = {key: value for key, value in overrides.items() if key in extracting}
        if preset.extract.deep_patches and "max_side" in extract:
            extract.setdefault("deep_patches", patches_within(extract["max_side"]))
        index = {key: value for key, value in overrides.items() if key in indexing - extracting}
        asked = {"for_detection": for_detection, "one_class": one_class, **overrides}
        return Preset(replace(preset.extract, **extract), replace(preset.index, **index), name, asked)

    def for_one_class(self) -> "Preset":
        """This preset's variant for finding flaws. A custom preset is returned unchanged."""
        if not self.name or self != Preset.named(self.name, **self.asked):
            return self
        return Preset.named(self.name, **self.asked | {"one_class": True})


_COLOUR = ("sift", "color-histogram")
_MORE_COLOUR = ("sift", "opponent-sift", "color-histogram")

PRESETS = {
    "fast": Preset(ExtractSettings(step=16, cell_sizes=(4, 10)), IndexSettings(position=0.8)),
    "balanced": Preset(ExtractSettings(_COLOUR, step=12, cell_sizes=(4, 8, 12)), IndexSettings(position=0.8)),
    "best": Preset(
        ExtractSettings((*_MORE_COLOUR, "keypoint-sift"), step=12, cell_sizes=(3, 5, 8, 12)),
        IndexSettings(position=0.8, peaks=True),
    ),
    "deep": Preset(
        ExtractSettings(("dinov2",), max_side=224, deep_patches=196, deep_pool=2, deep_summary=True),
        IndexSettings(),
    ),
}

# A flaw is small, and often one of texture.
_FOR_ONE_CLASS = {
    "deep": Preset(
        ExtractSettings(("dinov2",), max_side=392, deep_patches=729, deep_texture=True, deep_flaws=True),
        IndexSettings(backend="exact"),
    )
}

# Objects need a higher resolution than scenes, and their position is less informative.
_LARGE = ExtractSettings(max_side=640, cell_sizes=(6, 12))
_FOR_DETECTION = {
    "fast": Preset(replace(_LARGE, step=32), IndexSettings(position=0.5)),
    "balanced": Preset(replace(_LARGE, descriptors=_COLOUR, step=24), IndexSettings(position=0.5)),
    "best": Preset(replace(_LARGE, descriptors=_MORE_COLOUR, step=20), IndexSettings(position=0.5)),
    "deep": Preset(
        ExtractSettings(("dinov2",), max_side=322, deep_patches=900), IndexSettings(backend="exact")
    ),
}
