import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from nbnn_cli.inputs.columns import read_columns
from nbnn_cli.runtime.csv_files import escaped, unescaped, write_csv

# A name with both a comma and a line break looks like rows that a stray quote has swallowed, and is refused.
names = st.one_of(st.text(f"'=+-@\t ;|\"\\a1.é猫{others}", max_size=8) for others in (",", "\r\n"))


@pytest.mark.parametrize("name", ["=cmd|' /C calc'!A0", "+a", "-a", "@SUM(A1)", "\t=1", "-1+1"])
def test_a_formula_becomes_text(name):
    assert escaped(name) == "'" + name


@pytest.mark.parametrize("name", ["-1", "007", "+1.5e3", "it's", "'quoted'", "a=b"])
def test_other_names_stay_as_they_are(name):
    assert escaped(name) == name


@given(names)
def test_escaping_can_be_undone(name):
    assert unescaped(escaped(name)) == name


@given(rows=st.lists(st.tuples(names.filter(str.strip), names), min_size=1, max_size=4))
@example(rows=[("'=a", " b"), ("a\rb", "'-1")])
def test_names_round_trip(tmp_path_factory, rows):
    path = write_csv(tmp_path_factory.getbasetemp() / "names.csv", ["path", "label"], rows)
    assert [(row.exact("path"), row.exact("label")) for row in read_columns(path, ["path", "label"])] == rows


def test_numbers_and_empty_cells_are_plain(tmp_path):
    path = write_csv(tmp_path / "a.csv", ["path", "score", "label"], [("é.jpg", -0.5, None)])
    assert path.read_bytes() == "path,score,label\né.jpg,-0.5,\n".encode()


def test_a_failure_midway_keeps_the_old_file(tmp_path):
    path = write_csv(tmp_path / "a.csv", ["old"], [])
    with pytest.raises(ZeroDivisionError):
        write_csv(path, ["new"], ([1 / number] for number in (1, 0)))
    assert [file.read_text() for file in tmp_path.iterdir() if file.name != ".nbnn-digests"] == ["old\n"]
