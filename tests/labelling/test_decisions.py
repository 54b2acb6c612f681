from nbnn_cli.labelling.decisions import Decisions


def keys_of(*names):
    return Decisions().with_classes(names).keys


def test_keys_are_digits_then_initials_and_never_shared():
    keys = keys_of(*(f"flower {number}" for number in range(10)), "Zebra", "zebu", *map(str, range(100, 130)))
    assert list(keys.values())[:12] == [*"1234567890", "z", "a"]
    given = [key for key in keys.values() if key]
    assert len(given) == len(set(given)) == 36


def test_a_class_that_is_named_like_a_key_gets_it():
    assert keys_of("7", "cat", "B") == {"7": "7", "cat": "1", "B": "b"}
