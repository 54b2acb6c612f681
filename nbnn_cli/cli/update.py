"""`nbnn update`."""

from pathlib import Path
from typing import Any

import click

from nbnn_cli.cli.files import training_of, training_summary
from nbnn_cli.cli.options import PATH, cache_option, jobs_option, json_option, output_option, report_option
from nbnn_cli.cli.settings_options import (
    annotations_option,
    bad_option,
    deep_model_option,
    mask_class_option,
    partial_option,
    photo_folders_option,
    use_guesses_option,
)


def _renames(context: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    names: dict[str, str] = {}
    for pair in pairs:
        old, _, new = pair.rpartition("=")
        if not old or not new.strip() or names.setdefault(old, new) != new:
            raise click.BadParameter(f"it must be OLD=NEW, once for each class, not {pair!r}.")
    return names


@click.command()
@click.argument("model", type=PATH)
@click.argument("photos", nargs=-1, type=PATH)
@output_option("model")
@click.option(
    "--remove", multiple=True, metavar="PATH", help="Remove a photo, by its name in the model. Repeatable."
)
@click.option(
    "--relabel",
    nargs=2,
    multiple=True,
    metavar="PATH CLASS",
    callback=lambda context, option, pairs: dict(pairs),
    help="Move a photo to another of the model's classes. Repeatable.",
)
@click.option(
    "--remove-class",
    "remove_classes",
    multiple=True,
    metavar="NAME",
    help="Remove this class, and the photos that show no other class. Repeatable.",
)
@click.option(
    "--rename", multiple=True, metavar="OLD=NEW", callback=_renames, help="Rename a class. Repeatable."
)
@bad_option
@photo_folders_option
@use_guesses_option
@annotations_option
@partial_option
@mask_class_option
@click.option(
    "--group-by", metavar="folder|REGEX", help="How to group the new photos.  [default: the model's]"
)
@click.option("--priors", help="equal, empirical, or such as cat=0.8,dog=0.2.  [default: the model's]")
@click.option("--strict", is_flag=True, help="Fail on an unreadable photo, which is otherwise skipped.")
@deep_model_option
@json_option
@report_option
@cache_option
@jobs_option
def update(model: Path, photos: tuple[Path, ...], output: Path, **options: Any) -> None:
    """Add, relabel or remove a model's photos and classes.

    PHOTOS are folders with a subfolder per class, or CSV lists such as a corrected table from predict. A
    photo that the model holds takes its new label. The earlier photos are not needed, and -o may be the
    model itself.

    \b
    Examples:
      nbnn update model.h5 more/ -o model.h5
      nbnn update model.h5 --relabel cat/7.jpg dog -o model.h5
      nbnn update model.h5 labels.csv --photos new/ --rename cat=tabby -o new.h5
    """
    from nbnn_cli.reports.text import update_text
    from nbnn_cli.stages.update import update

    before = training_of(model, "model")
    update(model, photos, output, **options)
    click.echo(update_text(before, training_of(output, "model"), training_summary(output, "model")))
