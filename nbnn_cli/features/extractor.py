"""Pictures in, descriptors of several kinds out."""

import pkgutil
from collections.abc import Sequence
from dataclasses import fields
from typing import Self

import cv2

from nbnn_cli.core.descriptors import Described, DescriptorKind
from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import Picture
from nbnn_cli.core.settings import ExtractSettings, require_choice
from nbnn_cli.features.canvas import Canvas, Describer
from nbnn_cli.features.registry import DESCRIBERS


class Extractor:
    """Kinds share the shrunk photo, the points and common planes. Several threads may use one extractor."""

    def __init__(self, *settings: ExtractSettings) -> None:
        cv2.setNumThreads(0)  # Photos already run side by side, one per job.
        self._describers: list[tuple[int, Describer]] = []
        for each in settings:
            for name in dict.fromkeys(each.descriptors):
                require_choice("descriptor", name, DESCRIBERS)
                self._describers.append((each.max_side, pkgutil.resolve_name(DESCRIBERS[name])(name, each)))
        self.kinds = [kind for _, describer in self._describers for kind in describer.kinds]
        self.max_side = max(each.max_side for each in settings)

    @classmethod
    def like(cls, kinds: Sequence[DescriptorKind], source: object, deep_model: str | None = None) -> Self:
        """The extractor that makes `kinds` again. `source` is where they are from, for messages."""
        names = {field.name for field in fields(ExtractSettings)}
        settings = {}
        for kind in kinds:
            name = kind.name.removesuffix("-global")
            if name not in DESCRIBERS or kind.recipe.get("sampling") == "imported":
                raise NbnnError(
                    f"The {kind.name} descriptors of {source} were imported, so nbnn cannot make them again. "
                    "Describe the photos with the same tool, and use `nbnn import`."
                )
            recipe = {key: value for key, value in kind.recipe.items() if key in names}
            if deep_model:
                recipe["deep_model"] = deep_model
            settings[name] = ExtractSettings((name,), **recipe)
        return cls(*settings.values())

    def describe(self, pictures: Sequence[Picture]) -> list[Described]:
        sides = {side for side, _ in self._describers}
        canvases = {side: [Canvas(picture, side) for picture in pictures] for side in sides}
        results: list[Described] = [{} for _ in pictures]
        for side, describer in self._describers:
            for result, described in zip(results, describer.describe(canvases[side]), strict=True):
                result |= described
        return results
