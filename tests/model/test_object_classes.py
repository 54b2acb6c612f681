from nbnn_cli.core.photos import AnnotatedObject, Photo
from nbnn_cli.model.object_classes import for_objects


def photo(label, *names):
    objects = tuple(AnnotatedObject(name, (0, 0, 9 - size, 9)) for size, name in enumerate(names))
    return Photo("", label, objects=objects)


def settled(photos, *objects):
    once = for_objects(photos, objects)
    assert for_objects(once, objects) == once
    return [(each.label, *(one.label for one in each.objects)) for each in once]


def test_names_are_compared_without_case_punctuation_or_a_plural():
    assert settled([photo("sports car", "sports car", "dog")], "Sports_cars") == [("Sports_cars",) * 2]


def test_classes_that_differ_only_so_stay_apart():
    assert settled([photo("cat", "cat", "Cat", "..")], "cat", "Cat") == [("cat", "cat", "Cat")]


def test_a_photo_that_holds_an_object_is_no_background():
    assert settled([photo("street", "car", "bike"), photo("street", "car")], "bike") == [
        ("bike", "bike"),
        ("street",),
    ]


def test_a_misspelt_name_is_adopted_but_not_one_that_stands_beside_the_object_elsewhere():
    photos = [photo("bike", "bike", "person"), photo("bike", "person"), photo("bike", "bkie")]
    assert settled(photos, "bike") == [("bike", "bike"), ("bike",), ("bike", "bike")]
