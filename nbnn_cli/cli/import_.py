"""The `import` command."""

from pathlib import Path
from typing import Any

import click

from nbnn_cli.cli.options import PATH, jobs_option, output_option, settings_from
from nbnn_cli.cli.settings_options import annotation_options
from nbnn_cli.core.import_settings import IMPORT_FORMATS, ImportSettings
from nbnn_cli.core.settings import PhotoSettings


@click.command("import")
@click.argument("folders", metavar="FOLDER...", nargs=-1, required=True, type=PATH)
@output_option("features")
@click.option(
    "--format",
    type=click.Choice(IMPORT_FORMATS, case_sensitive=False),
    help="Take only files of this format. By default, each file's content tells its format.",
)
@click.option("--photos", metavar="DIR", type=PATH, help="Where the photos are, if not beside their files.")
@click.option(
    "--descriptor",
    metavar="NAME",
    default=ImportSettings.descriptor,
    show_default=True,
    help="What to call the descriptors of files that are not named STEM___NAME.",
)
@annotation_options(PhotoSettings())
@jobs_option
def import_command(folders: tuple[Path, ...], output: Path, **options: Any) -> None:
    """Turn other tools' descriptors into a features file.

    Subfolders are classes, as for photos. Files that hold no descriptors are ignored. A network's tokens,
    saved with the shape (rows, columns, dimensions), get the same learner and detectors as nbnn's own.

    \b
    Example:
      nbnn import descriptors/ --photos photos/ -o features.h5
    """
    from nbnn_cli.stages.import_ import import_features

    settings = settings_from(ImportSettings, options), settings_from(PhotoSettings, options)
    passed = {name: options[name] for name in ("photos", "annotations", "jobs")}
    import_features(folders, output, *settings, **passed)
