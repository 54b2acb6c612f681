"""Which annotated objects count, and as which class, once the classes to find are chosen."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from nbnn_cli.core.descriptors import Patches
from nbnn_cli.core.errors import NbnnError, listed
from nbnn_cli.core.photos import AnnotatedObject, Photo, area_of, clean_name
from nbnn_cli.runtime.progress import log

UNNAMED = "object"
"""The class of objects that neither their annotation nor their photo's folder names."""

_FEWEST_PHOTOS = 2


def annotated_classes(photos: Iterable[Photo]) -> list[str]:
    return sorted({each.label for photo in photos for each in photo.objects})


def usual_sizes(photos: Iterable[Photo]) -> dict[str, float]:
    """The median width of each class's objects in pixels, as the side of a square of the box's area."""
    areas = defaultdict(list)
    for photo in photos:
        for each in photo.objects:
            if area := area_of(each.box):
                areas[each.label].append(area)
    return {name: float(np.sqrt(np.median(each))) for name, each in areas.items()}


def for_objects(photos: Sequence[Photo], objects: Collection[str], quiet: bool = False) -> list[Photo]:
    """The photos with only the annotated objects of these classes. A photo that holds one is labelled so.

    Folder names take precedence. If a photo is labelled `bike` and has no object of that name, its objects
    become bikes, except those whose name occurs together with `bike` in some photo. Idempotent.
    """
    wanted = sorted(set(map(clean_name, objects)))
    stated = {each.label for photo in photos for each in (*photo.objects, *photo.crowds)}
    known = {name: spelt_as(name, wanted) for name in stated}
    if UNNAMED in stated and not known[UNNAMED]:
        known[UNNAMED] = _class_of_unnamed(photos, wanted, set(known.values()))
    beside: dict[str, set[str]] = defaultdict(set)
    for photo in photos:
        names = {each.label for each in photo.objects}
        for name in names:
            beside[known[name]] |= names
    adopted: dict[str, set[str]] = defaultdict(set)

    def resolved(photo: Photo) -> Photo:
        label = photo.label if photo.label in wanted else known.get(photo.label) or photo.label
        adopts = label in wanted and label not in {known[each.label] for each in photo.objects}

        def class_of(name: str) -> str:
            if adopts and not known[name] and name not in beside[label]:
                adopted[label].add(name)
                return label
            return known[name]

        photo = relabelled(photo, class_of)
        return replace(photo, label=label if label in wanted else main_class(photo) or label)

    result = [resolved(photo) if photo.objects or photo.crowds else photo for photo in photos]
    for label, names in () if quiet else sorted(adopted.items()):
        log.warning(
            f"Some photos of {label} have no annotated object of that name. All their objects are taken "
            f"for {label}: {listed(sorted(names))}. If that is wrong, name the folder as the annotations "
            "name the class."
        )
    return result


def shared_out(photos: Sequence[Photo], classes: Iterable[str]) -> list[Photo]:
    """The photos, relabelled so that each of these classes is the label of some that hold it.

    A photo is labelled after its largest objects, so a small class such as helmets would get no photos. Such
    a class takes over every second photo that holds it.
    """
    result, sizes = list(photos), Counter(photo.label for photo in photos)
    # The second round serves classes that still have no photo.
    for fewest, name in itertools.product((_FEWEST_PHOTOS, 1), sorted(classes)):
        if sizes[name] < fewest:
            for row in [row for row, photo in enumerate(result) if photo.objects_of(name)][::2]:
                if sizes[result[row].label] > fewest:
                    sizes.update({result[row].label: -1, name: 1})
                    result[row] = replace(result[row], label=name)
    return result


def marked(photo: Photo, patches: Patches) -> Patches:
    """The patches, with `on_object` set on the objects of the photo's class, or on all if it has none."""
    covers = [each.covers(patches.xy) for each in photo.objects_of(photo.label) or photo.objects]
    return replace(patches, on_object=np.any(covers, axis=0)) if covers else patches


def main_class(photo: Photo) -> str:
    """The class whose boxes cover most. Difficult objects and crowds count only if there is nothing else."""
    plain = [each for each in photo.objects if not each.difficult]
    areas: dict[str, float] = defaultdict(float)
    for each in plain or photo.objects or photo.crowds:
        areas[each.label] += area_of(each.box)
    return max(sorted(areas), key=areas.__getitem__, default="")


def relabelled(photo: Photo, class_of: Callable[[str], str]) -> Photo:
    """The photo with its objects and crowds renamed. Those whose new name is empty are dropped."""

    def renamed(objects: Iterable[AnnotatedObject]) -> tuple[AnnotatedObject, ...]:
        return tuple(replace(each, label=name) for each in objects if (name := class_of(each.label)))

    return replace(photo, objects=renamed(photo.objects), crowds=renamed(photo.crowds))


def spelt_as(name: str, classes: Collection[str]) -> str:
    """The one class that a name means, or "". So `sports car` finds the folder `Sports_cars`."""
    if name in classes:
        return name
    alike = [each for each in classes if _comparable(each) == _comparable(name) != ""]
    return alike[0] if len(alike) == 1 else ""


def _comparable(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold())).removesuffix("s")


def _class_of_unnamed(photos: Sequence[Photo], wanted: Sequence[str], annotated: set[str]) -> str:
    """The class of unnamed objects in unlabelled photos: the one wanted class that is still unused."""
    if not any(photo.label == UNNAMED for photo in photos):
        return ""
    left = sorted(set(wanted) - annotated - {photo.label for photo in photos})
    if len(left) > 1:
        raise NbnnError(
            f"The annotations name no class, so their objects may be any of {listed(left)}. Put the photos "
            "of each class in a subfolder with its name."
        )
    return left[0] if left else ""
