"""The commands from photos to weights."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from nbnn_cli.cli.files import show_contents, show_training
from nbnn_cli.cli.options import (
    PATH,
    cache_option,
    given,
    jobs_option,
    output_option,
    settings_from,
    shard_option,
)
from nbnn_cli.cli.settings_options import (
    extract_options,
    index_memory_option,
    index_options,
    learn_options,
    object_option,
    photo_options,
    seed_option,
)
from nbnn_cli.core.presets import AUTO_PRESET, PRESETS, Preset
from nbnn_cli.core.settings import (
    ExtractSettings,
    IndexSettings,
    LearnSettings,
    PhotoSettings,
    Shard,
    SplitSettings,
    require,
)

_split_option = click.option("--split", type=PATH, help="A CSV file with the columns path, label and part.")


@click.command()
@click.argument("photos", nargs=-1, required=True, type=PATH)
@output_option("features")
@click.option(
    "--preset",
    type=click.Choice([AUTO_PRESET, *PRESETS]),
    help="Make the descriptors that train would make with this preset. index and train then take their "
    "defaults from it.",
)
@object_option
@photo_options(PhotoSettings())
@extract_options(ExtractSettings())
@click.option("--like", type=PATH, metavar="FILE.h5", help="Make the same descriptors as this file has.")
@click.option(
    "--augment",
    is_flag=True,
    help="Also store the cropped, mirrored and turned views that train makes of few photos. It takes six "
    "times as long.",
)
@shard_option
@cache_option
@jobs_option
def extract(
    photos: tuple[Path, ...],
    output: Path,
    preset: str | None,
    objects: tuple[str, ...],
    like: Path | None,
    augment: bool,
    annotations: tuple[Path, ...],
    shard: Shard,
    jobs: int | None,
    **options: Any,
) -> None:
    """Turn photos into descriptors.

    PHOTOS are folders with a subfolder per class, single files, or CSV lists with the columns path, label
    and optionally group.

    \b
    Example:
      nbnn extract photos/ -o features.h5
    """
    from nbnn_cli.stages.extract import extract

    require(
        not (like and given(ExtractSettings, options)),
        "--like sets all the descriptor options: drop the others.",
    )
    settings = settings_from(ExtractSettings, options), settings_from(PhotoSettings, options)
    chosen = Preset(settings[0], IndexSettings(objects=objects)) if objects else None
    if preset:
        overrides = given(ExtractSettings, options) | given(IndexSettings, {"objects": objects})
        chosen = Preset.named(preset, for_detection=bool(annotations), **overrides)
    show_contents(
        extract(
            photos,
            output,
            *settings,
            preset=chosen,
            like=like,
            augment=augment,
            annotations=annotations,
            photo_folders=options["photo_folders"],
            shard=shard,
            cache=options["cache"],
            jobs=jobs,
        )
    )


@click.command()
@click.argument("features", type=PATH)
@output_option("CSV")
@click.option(
    "--train",
    type=float,
    metavar="N",
    help="Photos per class, or a fraction below 1. Required unless the photos came with parts.",
)
@click.option("--tune", type=float, metavar="N", help="For learning, as in the paper's protocol.")
@click.option("--test", type=float, metavar="N", help="[default: the rest]")
@seed_option
@click.option("--against-rest", metavar="CLASS", help="Count all other classes as one, named background.")
@click.option(
    "--rest-ratio", type=int, metavar="N", help="With --against-rest: N background photos for each of CLASS."
)
@click.option(
    "--group-copies/--no-group-copies",
    default=None,
    help="Keep near copies and bursts in one part.  [default: on]",
)
def split(features: Path, output: Path, **options: Any) -> None:
    """Divide the photos into train, tune and test parts.

    Each class is divided on its own, and a group stays in one part. Under one seed, a smaller train part is
    a subset of a larger one. Photos that came with parts, from a list's column `part` or from folders train/
    and test/, keep their test part.

    \b
    Example:
      nbnn split features.h5 --train 30 --test 30 --seed 0 -o split.csv
    """
    from nbnn_cli.stages.split import split

    split(features, output, settings_from(SplitSettings, options))


@click.command()
@click.argument("features", type=PATH)
@output_option("index")
@_split_option
@click.option("--part", help="The part of the split to index.  [default: train]")
@click.option(
    "--descriptor", "descriptors", multiple=True, metavar="KIND", help="Repeatable.  [default: all]"
)
@index_options(IndexSettings())
@seed_option
@shard_option
@jobs_option
def index(
    features: Path,
    output: Path,
    split: Path | None,
    part: str | None,
    shard: Shard,
    jobs: int | None,
    **options: Any,
) -> None:
    """Build a reference set for each class and channel.

    It prints the recall and the error in the distance sums that it measured against exact search.
    Features from `extract --preset` bring that preset's defaults.

    \b
    Example:
      nbnn index features.h5 --split split.csv --part train -o index.h5
    """
    from nbnn_cli.stages.index import index, remembered_settings

    settings = replace(remembered_settings(features), **given(IndexSettings, options))
    show_contents(index(features, output, settings, split=split, part=part, shard=shard, jobs=jobs))


@click.command()
@click.argument("features", type=PATH)
@click.option("--index", type=PATH, required=True, help="An index or a model.")
@output_option("distances")
@_split_option
@click.option("--part", help="The part of the split to measure.")
@index_memory_option
@shard_option
@jobs_option
def distances(features: Path, index: Path, output: Path, **options: Any) -> None:
    """Sum each photo's nearest-neighbour distances to each class.

    A photo never matches its own group, so the indexed part gets leave-one-out distances.

    \b
    Example:
      nbnn distances features.h5 --index index.h5 --split split.csv --part test -o test.h5
    """
    from nbnn_cli.stages.distances import distances

    show_contents(distances(features, index, output, **options))


@click.command()
@click.argument("distances", type=PATH)
@output_option("weights")
@learn_options
@seed_option
@click.option(
    "--lp", type=PATH, metavar="FILE", help="Write the linear program of --method paper, for glpsol."
)
def learn(distances: Path, output: Path, lp: Path | None, **options: Any) -> None:
    """Learn the weights from labelled distances.

    \b
    Example:
      nbnn learn train.h5 -o weights.h5
    """
    from nbnn_cli.stages.learn import learn

    show_training(learn(distances, output, settings_from(LearnSettings, options), lp=lp), "weights")
