"""What `--preset auto` means for one training, which depends on whether the network can be had."""

from nbnn_cli.core.errors import UnusableNetwork
from nbnn_cli.core.presets import Preset
from nbnn_cli.core.settings import LearnSettings
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.runtime.progress import log


def settled(preset: Preset, learn_settings: LearnSettings) -> tuple[Preset, Extractor]:
    """The preset to train with, and its extractor. For `auto`, one line says which it is, and why."""
    if preset.auto is None:
        return preset, Extractor(preset.extract)
    balanced, asked_by, may_fall_back = preset.auto
    if asked_by := asked_by or ("--method paper" if learn_settings.method == "paper" else ""):
        log.info(f"Preset: balanced, since {asked_by} was given.")
        return balanced, Extractor(balanced.extract)
    try:
        extractor = Extractor(preset.extract)
    except UnusableNetwork as error:
        if not may_fall_back:
            raise
        log.warning(
            f"Preset: balanced, which is less accurate, since {error.model} cannot be loaded: {error.cause}. "
            f"{error.way_out}"
        )
        return balanced, Extractor(balanced.extract)
    log.info(f"Preset: deep, since the network {preset.extract.deep_model} is at hand.")
    return preset, extractor
