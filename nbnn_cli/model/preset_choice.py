"""What `--preset auto` means for one training: `deep`, or `balanced` if an option asks for SIFT."""

from collections.abc import Callable
from dataclasses import replace

from nbnn_cli.core.errors import UnusableNetwork
from nbnn_cli.core.presets import AUTO_PRESET, Preset
from nbnn_cli.core.settings import LearnSettings
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.runtime.progress import log

# The settings that choose other descriptors or shape SIFT, and the option of each.
_MEANT_FOR_SIFT = {
    "descriptors": "--descriptor",
    "sampling": "--sampling",
    "step": "--step",
    "cell_sizes": "--cell-size",
    "root_sift": "--[no-]root-sift",
}


def resolved_preset(
    preset: Preset,
    settings: LearnSettings = LearnSettings(),
    scaled: Callable[[Preset], Preset] = lambda preset: preset,
) -> tuple[Preset, Extractor]:
    """The preset to train with, and its extractor. For `auto`, one line says which it is, and why.

    `scaled` sets the zoom of the preset that is chosen.
    """
    if preset.name == AUTO_PRESET:
        options = [option for key, option in _MEANT_FOR_SIFT.items() if key in preset.asked]
        if options or settings.method == "paper":
            log.info(f"Preset: balanced, since {options[0] if options else '--method paper'} was given.")
            return resolved_preset(Preset.named("balanced", **preset.asked))
        preset, extractor = resolved_preset(replace(preset, name="deep"), scaled=scaled)
        log.info(f"Preset: deep, since the network {preset.extract.deep_model} is at hand.")
        return preset, extractor
    preset = scaled(preset)
    try:
        return preset, Extractor(preset.extract)
    except UnusableNetwork as error:
        if preset.name != "deep":
            raise
        without = "--preset balanced needs no network, and is much less accurate."
        raise UnusableNetwork(error.model, error.cause, f"{error.way_out} {without}") from error
