"""`nbnn train`."""

from pathlib import Path
from typing import Any

import click

from nbnn_cli.cli.files import show_training
from nbnn_cli.cli.options import (
    PATH,
    cache_option,
    given,
    jobs_option,
    json_option,
    output_option,
    report_option,
    settings_from,
)
from nbnn_cli.cli.settings_options import (
    bad_option,
    extract_options,
    index_options,
    learn_options,
    photo_options,
    seed_option,
)
from nbnn_cli.core.presets import AUTO_PRESET, PRESETS, Preset
from nbnn_cli.core.settings import ExtractSettings, IndexSettings, LearnSettings, PhotoSettings


@click.command()
@click.argument("photos", nargs=-1, required=True, type=PATH)
@output_option("model")
@click.option(
    "--preset",
    type=click.Choice([AUTO_PRESET, *PRESETS]),
    default=AUTO_PRESET,
    show_default=True,
    help="deep uses DINOv2, and the others SIFT. auto is deep, or balanced with an option for SIFT. "
    "The other options override the preset.",
)
@click.option(
    "--thumbnails/--no-thumbnails",
    help="Keep small copies of the photos in the model, so that it can explain itself anywhere.",
)
@click.option(
    "--no-network-weights",
    is_flag=True,
    help="Keep the network out of the model, which then needs its checkpoint wherever it is used.",
)
@bad_option
@json_option
@report_option
@photo_options(PhotoSettings())
@extract_options(None)
@index_options(None)
@learn_options
@seed_option
@cache_option
@jobs_option
def train(
    photos: tuple[Path, ...],
    output: Path,
    preset: str,
    thumbnails: bool,
    no_network_weights: bool,
    **options: Any,
) -> None:
    """Train a model on labelled photos, and estimate its accuracy.

    PHOTOS are folders with a subfolder per class, or CSV lists with the columns path, label and optionally
    group. With --annotations, flat folders do too, and the model also gives boxes. One class, or one flat
    folder, makes a model that finds what is unlike those photos, such as defects. PHOTOS may also be one
    features file.

    \b
    Example:
      nbnn train photos/ -o model.h5
    """
    from nbnn_cli.stages.train import train

    overrides = given(ExtractSettings, options) | given(IndexSettings, options)
    chosen = Preset.named(preset, for_detection=bool(options["annotations"]), **overrides)
    settings = settings_from(PhotoSettings, options), settings_from(LearnSettings, options)
    names = "bad", "annotations", "photo_folders", "json", "report", "cache", "jobs"
    passed = {name: options[name] for name in names}
    passed |= {"thumbnails": thumbnails, "network_weights": not no_network_weights}
    show_training(train(photos, output, chosen, *settings, **passed), "model")
