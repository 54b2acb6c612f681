import pytest

from nbnn_cli.inputs.labels import is_no_label, respellings


@pytest.mark.parametrize(
    ("labels", "classes", "meant"),
    [
        ("1.0 2.0 3.0", "1 2", {"1.0": "1", "2.0": "2"}),
        (
            "7 1,5 1.00E+03 TRUE",
            "007 1.50 1e3 true",
            {"7": "007", "1,5": "1.50", "1.00E+03": "1e3", "TRUE": "true"},
        ),
        ("1 1.0 2.0", "", {"1.0": "1"}),
        ("1 1.0", "1 1.0", {}),
        ("1.1 1.10", "1.1", {}),
        ("7", "07 007", {}),
        ("Cat 1_0", "cat 10", {}),
    ],
)
def test_a_respelled_label_stands_for_the_one_class_of_its_value(labels, classes, meant):
    assert respellings(labels.split(), classes.split()) == meant


def test_only_sure_marks_of_a_missing_value_are_no_labels():
    assert all(map(is_no_label, ["NA", "?", "nan", "#N/A", "<NA>", "NULL", "#DIV/0!"]))
    assert not any(map(is_no_label, ["Na", "none", "None", "missing", "-", "unknown", "0"]))
