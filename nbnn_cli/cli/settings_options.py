"""An option for each field of the settings. An option that is not given is None, and overrides nothing."""

from typing import Any

import click

from nbnn_cli.cli.options import PATH, Decorator, together
from nbnn_cli.core.settings import (
    ANNOTATION_FRAMES,
    DEEP_PATCHES,
    LABEL_SOURCES,
    LEARN_METHODS,
    MASK_OBJECTS,
    PRECISIONS,
    SAMPLINGS,
    WINDOW_SEARCHES,
    DetectSettings,
    ExtractSettings,
    IndexSettings,
    LearnSettings,
    PhotoSettings,
)
from nbnn_cli.features.registry import DESCRIBERS
from nbnn_cli.search.backends import AUTO, BACKENDS


def setting(defaults: Any, field: str, flag: str, description: str, **attributes: Any) -> Decorator:
    """An option for a settings field. Its help shows the field's value in `defaults`, if there is one."""
    default = getattr(defaults, field, None)
    if isinstance(default, tuple):
        default = ", ".join(map(str, default))
    elif isinstance(default, bool):
        default = default and "on"
    shown = f"  [default: {default}]" if default else ""
    return click.option(flag, field, default=None, help=description + shown, **attributes)


annotations_option = click.option(
    "--annotations",
    type=PATH,
    multiple=True,
    metavar="PATH",
    help="A folder or file of VOC, COCO, YOLO, LabelMe, CVAT, masks, or CSV boxes or points. Repeatable.",
)
photo_folders_option = click.option(
    "--photos",
    "photo_folders",
    type=PATH,
    multiple=True,
    metavar="DIR",
    help="Where the paths in a CSV list start. Repeatable.  [default: the list's folder]",
)
use_guesses_option = click.option(
    "--use-guesses", is_flag=True, help="In a list from `nbnn label`, take the guesses as labels too."
)
deep_model_option = click.option(
    "--deep-model", metavar="NAME", help="Where the model's DINOv2 network is, if it has moved."
)


partial_option = click.option(
    "--partial", is_flag=True, help="What the annotations do not mark is unknown, and not background."
)
mask_class_option = click.option(
    "--mask-class",
    "mask_classes",
    multiple=True,
    metavar="NAME=COLOUR",
    help="A colour of the masks, such as #ff0000, or a level, such as 2, is this class. Repeatable.",
)
object_size_option = click.option(
    "--object-size",
    type=float,
    metavar="PX",
    help="About how wide the objects are in these photos.  [default: as in the annotations]",
)


def photo_options(defaults: PhotoSettings, groups: bool = True) -> Decorator:
    grouping = setting(
        defaults,
        "group_by",
        "--group-by",
        "Photos in one folder, or with the same match in their paths, are not independent, as in a burst.",
        metavar="folder|REGEX",
    )
    return together(
        setting(
            defaults,
            "labels",
            "--labels",
            "Whether subfolders are classes.",
            type=click.Choice(LABEL_SOURCES),
        ),
        setting(
            defaults, "classes", "--class", "Keep only this class. Repeatable.", multiple=True, metavar="NAME"
        ),
        *([grouping] if groups else []),
        photo_folders_option,
        use_guesses_option,
        annotation_options(defaults),
    )


def annotation_options(defaults: PhotoSettings) -> Decorator:
    return together(
        annotations_option,
        object_size_option,
        partial_option,
        mask_class_option,
        setting(
            defaults,
            "mask_object",
            "--mask-object",
            "The object's colour in masks.",
            type=click.Choice(MASK_OBJECTS),
        ),
        setting(
            defaults,
            "annotation_frame",
            "--annotation-frame",
            "Whether annotations follow the photos' EXIF orientation.",
            type=click.Choice(ANNOTATION_FRAMES),
        ),
        setting(
            defaults,
            "strict",
            "--strict",
            "Fail on an unreadable photo or a faulty annotation, which is otherwise skipped.",
            is_flag=True,
        ),
    )


def extract_options(defaults: ExtractSettings | None) -> Decorator:
    return together(
        setting(
            defaults,
            "descriptors",
            "--descriptor",
            f"{', '.join(DESCRIBERS)}. Repeatable.",
            multiple=True,
            metavar="KIND",
        ),
        setting(defaults, "sampling", "--sampling", "Where patches are taken.", type=click.Choice(SAMPLINGS)),
        setting(defaults, "step", "--step", "The spacing of the dense grid.", type=int, metavar="PX"),
        setting(
            defaults,
            "cell_sizes",
            "--cell-size",
            "A quarter of a patch's width. Repeatable.",
            type=int,
            multiple=True,
            metavar="PX",
        ),
        setting(
            defaults, "max_side", "--max-side", "Larger photos are shrunk to this.", type=int, metavar="PX"
        ),
        setting(defaults, "root_sift", "--root-sift/--no-root-sift", "Compare SIFT by Hellinger's distance."),
        setting(
            defaults, "deep_model", "--deep-model", "For dinov2: a model's name or folder.", metavar="NAME"
        ),
        setting(
            defaults,
            "deep_patches",
            "--deep-patches",
            "For dinov2: resize every photo to about this many patches.  "
            f"[default: {DEEP_PATCHES if defaults else 'as the preset has it'}, or what --max-side holds]",
            type=int,
            metavar="N",
        ),
        setting(
            defaults,
            "deep_precision",
            "--deep-precision",
            "The precision of the network's weights.  [default: int8]",
            type=click.Choice(PRECISIONS),
        ),
        setting(
            defaults,
            "deep_pool",
            "--deep-pool",
            "Pool each square of N by N patches into one descriptor.",
            type=int,
            metavar="N",
        ),
        setting(
            defaults,
            "deep_texture",
            "--deep-texture/--no-deep-texture",
            "Describe patches by the network's middle layer too, which shows surface defects.",
        ),
        setting(
            defaults, "turns", "--turns", "For a model of one class: parts may lie in any pose.", is_flag=True
        ),
    )


object_option = setting(
    None,
    "objects",
    "--object",
    "Locate this class. The rest are background. Repeatable.",
    multiple=True,
    metavar="CLASS",
)


def index_options(defaults: IndexSettings | None) -> Decorator:
    return together(
        setting(
            defaults,
            "regions",
            "--regions",
            "A channel per cell of each grid, as COLUMNSxROWS.",
            metavar="1x1+1x4",
        ),
        setting(
            defaults,
            "position",
            "--position",
            "Add each point's place to the distance; 0.7 suits many photos.",
            type=float,
            metavar="WEIGHT",
        ),
        object_option,
        setting(defaults, "backend", "--backend", "How to search.", type=click.Choice([AUTO, *BACKENDS])),
        setting(
            defaults,
            "recall",
            "--recall",
            "The share of true neighbours that a search must find.",
            type=float,
            metavar="R",
        ),
        setting(
            defaults,
            "local",
            "--local",
            "Local NBNN: one search for the K nearest of all classes.",
            type=int,
            metavar="K",
        ),
        setting(
            defaults,
            "class_means",
            "--class-means/--no-class-means",
            "Compare a global descriptor with each class's mean, not its nearest photo.",
        ),
        setting(
            defaults,
            "peaks",
            "--peaks/--no-peaks",
            "Also weigh the few patches that favour each class most. It helps SIFT in cluttered photos.",
        ),
        setting(
            defaults,
            "group_copies",
            "--group-copies/--no-group-copies",
            "Hold near copies and bursts out together.",
        ),
    )


learn_options = together(
    setting(
        LearnSettings,
        "method",
        "--method",
        "shrunk resists overfitting; paper is eq. 13-16.",
        type=click.Choice(LEARN_METHODS),
    ),
    setting(LearnSettings, "priors", "--priors", "equal, empirical, or such as cat=0.8,dog=0.2."),
    setting(LearnSettings, "folds", "--folds", "Cross-validation folds.", type=int, metavar="K"),
    setting(
        LearnSettings,
        "time_limit",
        "--time-limit",
        "The time allowed per linear program.",
        type=float,
        metavar="SECONDS",
    ),
)


def _min_scores(
    context: click.Context, option: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, float] | None:
    try:
        return {name: float(score) for name, _, score in (pair.rpartition("=") for pair in pairs)} or None
    except ValueError:
        raise click.BadParameter("it must be a score such as 0.5, or CLASS=0.5.") from None


detect_options = together(
    click.option("--all-objects", is_flag=True, help="A row for every object, with its own class and score."),
    click.option("--counts", type=PATH, metavar="FILE", help="A table of each photo's counts and areas."),
    click.option(
        "--min-score",
        multiple=True,
        metavar="[CLASS=]S",
        callback=_min_scores,
        help="Count only objects with at least this score. Repeatable.  [default: as set in training]",
    ),
    click.option("--draw", type=PATH, metavar="DIR", help="Draw each photo with its objects or flaws here."),
    setting(
        DetectSettings,
        "max_objects",
        "--max-objects",
        "The most boxes listed per photo.",
        type=int,
        metavar="K",
    ),
    setting(
        DetectSettings,
        "search",
        "--search",
        "How the best window is found.",
        type=click.Choice(WINDOW_SEARCHES),
    ),
)

answer_options = together(
    click.option(
        "--reject",
        type=float,
        metavar="RATE",
        help="Give no label to photos that resemble no class, at the cost of this share of the others. "
        "0 labels every photo.  [default: with predict, only clear strangers]",
    ),
    click.option(
        "--max-novelty", type=float, metavar="T", help="The threshold of novelty, in place of --reject."
    ),
    click.option("--min-probability", type=float, metavar="P", help="Give no label below this probability."),
    click.option("--top", type=int, default=1, metavar="K", help="List the K likeliest classes."),
    click.option("--sort", type=PATH, metavar="DIR", help="Copy each photo to DIR/LABEL/."),
)
ANSWER_OPTIONS = ("reject", "max_novelty", "min_probability", "top", "sort")

bad_option = click.option(
    "--bad",
    type=PATH,
    multiple=True,
    metavar="PHOTOS",
    help="For a model of one class: examples of defects, which set its threshold. Repeatable.",
)

seed_option = click.option("--seed", type=int, metavar="S", help="The random seed.  [default: 0]")

index_memory_option = click.option(
    "--index-memory",
    type=click.FloatRange(min=0),
    metavar="MB",
    help="Keep at most this much of the index in memory at a time.  [default: half the memory]",
)
