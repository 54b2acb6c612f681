import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nbnn_cli.runtime.folder_names import folder_names


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("sports car", "sports car"),
        ("猫", "猫"),
        ("..", "__"),
        ("../up", "___up"),
        ("/etc", "_etc"),
        ("a\\b", "a_b"),
        ("C:", "C_"),
        ("CON", "CON_"),
        (".hidden", "_hidden"),
        ("dot.", "dot"),
        ("", "_"),
    ],
)
def test_a_name_changes_only_if_it_must(label, name):
    assert folder_names([label]) == {label: name}


def test_names_stay_distinct_where_case_is_ignored():
    found = folder_names(["a/b", "a_b", "cat", "Cat", "_Unknown"], taken=["_unknown"])
    assert found == {"a_b": "a_b", "a/b": "a_b~2", "Cat": "Cat", "cat": "cat~2", "_Unknown": "_Unknown~2"}


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.text("./\\ aA:\n\0é*~2", max_size=4) | st.just("é" * 300), max_size=6))
def test_every_class_gets_a_visible_folder_of_its_own(tmp_path_factory, classes):
    folder = tmp_path_factory.mktemp("classes")
    for name in folder_names(classes).values():
        (folder / name).mkdir()
    assert len({path.name.casefold() for path in folder.iterdir() if path.name[0] != "."}) == len(
        set(classes)
    )
