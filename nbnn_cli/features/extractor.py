"""Pictures in, descriptors of several kinds out."""

import copy
import pkgutil
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, Self

from nbnn_cli.core.descriptors import NETWORK_ORIGIN, SUMMARY, Decoder, Described, DescriptorKind, Patches
from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.limits import MAX_NETWORK_PATCHES, MAX_NUMBER, MAX_PATCHES, MAX_WORKING_PIXELS
from nbnn_cli.core.network_weights import NetworkWeights
from nbnn_cli.core.photos import Picture
from nbnn_cli.core.settings import NETWORK, ExtractSettings, require_choice
from nbnn_cli.features.augmentation import augmented_views
from nbnn_cli.features.canvas import Canvas, Describer
from nbnn_cli.features.registry import DESCRIBERS
from nbnn_cli.features.tiles import require_few_tiles

if TYPE_CHECKING:
    from nbnn_cli.network.loading import Network

_TOKEN_PIXELS = 14 * 14
_TRAINING_VIEWS = "training_views"
"""In a recipe with `turns` or `zooms`: whether the photos get those further views, as training photos do."""
_ZOOM = 1.25
"""The scale factor between the views of `zooms`. On tuning cars seen from that much higher, the views raised
AP50 from 0.48 to 0.68."""


class _RecipeOne(ExtractSettings):
    """The settings of a stored file whose network saw each photo shrunk to `max_side`."""

    network_patches = None


class Extractor:
    """Computes several kinds of descriptor, which share the shrunk photo and its planes. Thread-safe."""

    def __init__(
        self, *settings: ExtractSettings, network: "Network | None" = None, decoder: Decoder = Decoder()
    ) -> None:
        """If `network` is given, it is used instead of the one that the settings name."""
        self._describers: list[tuple[int | None, Describer]] = []
        for each in settings:
            for name in dict.fromkeys(each.descriptors):
                require_choice("descriptor", name, DESCRIBERS)
                describer = pkgutil.resolve_name(DESCRIBERS[name])
                if name == NETWORK:
                    network = network or _loaded(each)
                    side = None if each.network_patches else each.max_side
                    self._describers.append((side, describer(name, each, network)))
                else:
                    side = round(each.max_side * getattr(describer, "enlargement", 1))
                    self._describers.append((side, describer(name, each)))
        self._settings, self._network, self.decoder = settings, network, decoder
        self.kinds = [
            replace(kind, decoder=decoder) for _, describer in self._describers for kind in describer.kinds
        ]
        if views := {name: True for name in ("turns", "zooms") for each in settings if getattr(each, name)}:
            self.kinds = [
                replace(kind, recipe=kind.recipe | views | {_TRAINING_VIEWS: True}) for kind in self.kinds
            ]
        self.max_side = max(
            *(MAX_NUMBER if each.patch_width else each.max_side for each in settings),
            *(side or 0 for side, _ in self._describers),
        )
        self.network_weights = network.weights if network else None
        """The network's weights, which a model stores and later passes to `like`."""

    @classmethod
    def like(
        cls,
        kinds: Sequence[DescriptorKind],
        source: object,
        deep_model: str | None = None,
        held: NetworkWeights | None = None,
    ) -> Self:
        """The extractor that makes `kinds` again. `source` is where they are from, for messages.

        The network is `deep_model` if that is given, or else `held`, or else the one that the recipe names.
        It is for new photos: see `for_training`.
        """
        names = {field.name for field in fields(ExtractSettings)}
        settings, network = {}, None
        for kind in kinds:
            name = kind.describer
            if name not in DESCRIBERS or kind.is_imported:
                raise NbnnError(
                    f"The descriptors of {source} were imported, so nbnn cannot make them. Use `nbnn "
                    "import` as before. `predict` takes that file. To add photos, `merge` it with the first, "
                    "and `train`."
                )
            recipe = {key: value for key, value in kind.recipe.items() if key in names}
            is_recipe_one = name == NETWORK and kind.version == 1
            settings[name] = (_RecipeOne if is_recipe_one else ExtractSettings)((name,), **recipe)
            if name == NETWORK and network is None:
                network = _network_like(kind, settings[name], deep_model, held)
        decoder = min((kind.decoder for kind in kinds), key=lambda each: each.version)
        return cls(*settings.values(), network=network, decoder=decoder).for_training(False)

    def with_settings(self, **changes: Any) -> Self:
        """With some fields of `ExtractSettings` changed, and the same network."""
        settings = (replace(each, **changes) for each in self._settings)
        return type(self)(*settings, network=self._network, decoder=self.decoder).for_training(False)

    def for_training(self, training: bool = True) -> Self:
        """An extractor for training photos, or for new ones. With `turns` or `zooms`, the views differ."""
        other = copy.copy(self)
        if _TRAINING_VIEWS in self.kinds[0].recipe:
            other.kinds = [
                replace(kind, recipe=kind.recipe | {_TRAINING_VIEWS: training}) for kind in self.kinds
            ]
        return other

    def augmented(self, wanted: bool = True) -> Self:
        """An extractor whose summaries cover each photo's augmented views too. Other kinds have no views."""
        other = copy.copy(self)
        other.kinds = [
            replace(kind, recipe=kind.recipe | {"augmented": wanted}) if kind.is_summary else kind
            for kind in self.kinds
        ]
        return other

    @property
    def is_augmented(self) -> bool:
        return any(kind.recipe.get("augmented") for kind in self.kinds)

    def with_decoder(self, decoder: Decoder) -> Self:
        other = copy.copy(self)
        other.decoder, other.kinds = decoder, [replace(kind, decoder=decoder) for kind in self.kinds]
        return other

    def require_manageable(self, picture: Picture, name: str) -> None:
        """Refuse a photo that would take too much time or memory with these settings."""
        for each in self._settings:
            if each.patch_width:
                require_few_tiles(picture.width, picture.height, each.patch_width, name)
            shrinking = min(1, each.max_side / max(picture.width, picture.height))
            pixels = picture.width * picture.height * shrinking**2
            in_patches = set(each.descriptors) - {NETWORK, "global-color-histogram"}
            points = pixels / each.step**2 * len(set(each.cell_sizes)) if each.sampling == "dense" else 0
            tokens = pixels / _TOKEN_PIXELS if NETWORK in each.descriptors and not each.network_patches else 0
            for count, most, what, way_out in (
                (tokens, MAX_NETWORK_PATCHES, "patches for the network", "a smaller --max-side"),
                (
                    points * bool(in_patches),
                    MAX_PATCHES,
                    "patches",
                    "a larger --step or a smaller --max-side",
                ),
                (pixels * bool(in_patches), MAX_WORKING_PIXELS, "pixels to describe", "a smaller --max-side"),
            ):
                if count > most:
                    raise NbnnError(
                        f"{name} would have about {count:,.0f} {what}, and the limit is {most:,}. Shrink the "
                        f"photo, or train or extract with {way_out}."
                    )

    def describe(self, pictures: Sequence[Picture]) -> list[Described]:
        if self.kinds[0].has_turns:
            return list(map(self._in_poses, pictures))
        if self.kinds[0].recipe.get(_TRAINING_VIEWS):
            return list(map(self._at_zooms, pictures))
        return list(map(self._with_views, pictures)) if self.is_augmented else self._describe(pictures)

    def _with_views(self, picture: Picture) -> Described:
        """Describe a photo, and append the summaries of its augmented views to its own."""
        [own], name = self._describe([picture]), NETWORK + SUMMARY
        side, network = next(each for each in self._describers if each[1].kinds[-1].is_summary)
        views = network.describe([Canvas(view, side) for view in augmented_views(picture)])
        return own | {name: Patches.joined([each[name] for each in (own, *views)])}

    def _at_zooms(self, picture: Picture) -> Described:
        """Describe a photo with the network's grids at three zooms, finest first. The middle is the usual."""
        [own] = self._describe([picture])
        [tiled] = [each for each in self._settings if NETWORK in each.descriptors]
        near, far = (
            self.with_settings(
                descriptors=(NETWORK,), patch_width=max((tiled.patch_width or 1) * zoom, 1)
            )._describe([picture])[0][NETWORK]
            for zoom in (1 / _ZOOM, _ZOOM)
        )
        is_distinct = near.scale[0] < own[NETWORK].scale[0] < far.scale[0]  # Not so in a tiny photo.
        return own | {NETWORK: Patches.joined([near, own[NETWORK], far])} if is_distinct else own

    def _in_poses(self, picture: Picture) -> Described:
        """Patches come from the photo and from any turned views, and whole-photo kinds from aligned ones."""
        from nbnn_cli.features.views import aligned_views, turned_views  # OpenCV is slow to import.

        training, whole = (
            self.kinds[0].recipe[_TRAINING_VIEWS],
            {kind.name for kind in self.kinds if kind.whole_image},
        )
        parts = {name: [] if name in whole else [each] for name, each in self._describe([picture])[0].items()}
        for view in turned_views(picture) if training else ():
            for name, patches in self._describe([view.picture])[0].items():
                parts[name] += [] if name in whole else [view.in_photo(patches)]
        for described in self._describe(list(aligned_views(picture, 4 if training else 1))) if whole else ():
            for name in whole:
                parts[name].append(described[name])
        return {name: Patches.joined(each) for name, each in parts.items()}

    def _describe(self, pictures: Sequence[Picture]) -> list[Described]:
        sides = {side for side, _ in self._describers}
        canvases = {side: [Canvas(picture, side) for picture in pictures] for side in sides}
        results: list[Described] = [{} for _ in pictures]
        for side, describer in self._describers:
            for result, described in zip(results, describer.describe(canvases[side]), strict=True):
                result |= described
        return results


def _loaded(settings: ExtractSettings, model: str | None = None, revision: str | None = None) -> "Network":
    from nbnn_cli.network.loading import load_network

    precision = settings.deep_precision if settings.network_patches else "float32"
    return load_network(model or settings.deep_model, revision, precision)


def _network_like(
    kind: DescriptorKind, settings: ExtractSettings, deep_model: str | None, held: NetworkWeights | None
) -> "Network":
    from nbnn_cli.network.devices import named_device
    from nbnn_cli.network.loading import held_network

    if deep_model:
        return _loaded(settings, deep_model)
    if held is None or named_device(settings.deep_precision or "float32"):
        return _loaded(settings, revision=kind.recipe["revision"])
    return held_network(held, {key: value for key, value in kind.recipe.items() if key in NETWORK_ORIGIN})
