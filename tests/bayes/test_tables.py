import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbnn_cli.bayes.settings import TableSettings
from nbnn_cli.bayes.tables import read_table
from nbnn_cli.core.errors import NbnnError

ROWS = "1.5,-2,rosé\n3.25,1200,007\n4,0,007\n5,1,rosé\n"
CLEAN = "a,b,kind\n" + ROWS
VALUES, LABELS = [[1.5, -2], [3.25, 1200], [4, 0], [5, 1]], ["rosé", "007", "007", "rosé"]


def content(path, **settings):
    table = read_table(path, TableSettings(**settings))
    return table.values.tolist(), [table.classes[label] for label in table.labels]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        ROWS,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        "# " + CLEAN.replace(",", "   "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
        CLEAN.replace("1200", '"1,200"').replace("-", "\N{MINUS SIGN}"),
        CLEAN.replace("\n", ",\n,,\n\n"),
        "Measurements of 2020\n\n" + CLEAN,
        CLEAN.replace("4,0", "a,b,kind\n4,0"),
        ",a,b,kind\n" + "".join(f"{number},{row}\n" for number, row in enumerate(ROWS.split())),
        '"a" "b" "kind"\n'
        + "".join(f'"{9 - n}" {row.replace(",", " ")}\n' for n, row in enumerate(ROWS.split())),
        "a,b,kind\n" + "".join(f"car {number},{row}\n" for number, row in enumerate(ROWS.split())),
        "Id,a,b,kind\n" + "".join(f"{number},{row}\n" for number, row in enumerate(ROWS.split(), 1)),
        "sep=;\n" + CLEAN.replace(",", ";"),
        f"```csv\n{CLEAN}```\n",
        CLEAN.replace("\n", "\r"),
        "Class,a,b\nrosé,1.5,-2\n007,3.25,1200\n007,4,0\nrosé,5,1\n",
    ],
)
def test_tables_as_people_save_them(saved, text):
    assert content(saved("t.csv", text)) == (VALUES, LABELS)


@pytest.mark.parametrize(
    ("top", "message"),
    [
        ("a,b,kind\ncm,kg,text\n", "row 2: skipped 'cm', 'kg', 'text', which seems to give the units"),
        ("a,b,kind\n[cm],[cm],\n", "row 2: skipped '[cm]', '[cm]'"),
        ("a,b,kind\n-,-,\n", "row 2: skipped '-', '-'"),
        ("size,size,truth\na,b,kind\n", "skipped the title, which ends at row 1"),
        ("Made,by,Ann\n\na,b,kind\n", "skipped the title, which ends at row 1"),
    ],
)
def test_the_header_is_found_among_other_rows_of_words(saved, caplog, top, message):
    caplog.set_level("INFO", "nbnn")
    table = read_table(saved("t.csv", top + ROWS), TableSettings())
    assert (table.columns.names, table.values.tolist()) == (["a", "b", "kind"], VALUES)
    assert message in caplog.text


@pytest.mark.parametrize("header", ["400nm,500nm,kind", "a,b,rosé"])
def test_a_header_may_look_a_little_like_a_row(saved, header):
    table = read_table(saved("t.csv", f"{header}\n{ROWS}"), TableSettings())
    assert (table.columns.names, table.values.tolist()) == (header.split(","), VALUES)


def test_a_column_of_remarks_is_left_out_once_the_label_is_known(saved, caplog):
    path = saved("t.csv", CLEAN.replace("\n", ",seen\n"))
    with pytest.raises(NbnnError, match=r"'kind'.*--label"):
        content(path)
    assert content(path, label="kind") == (VALUES, LABELS)
    assert "left out 'seen'" in caplog.text


def test_columns_are_chosen_by_name_or_position(saved):
    path = saved("t.csv", ROWS)
    assert content(path, columns=("x", "y", "z"), features=("y",), label="3") == (
        [[-2], [1200], [0], [1]],
        LABELS,
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("1200", ""), "row 3, column 'b': the cell is empty"),
        (CLEAN.replace("1200", "NaN"), "row 3, column 'b': 'NaN' is not a number"),
        (CLEAN.replace("1.5", "#DIV/0!"), "row 2, column 'a': '#DIV/0!' is not a number"),
        (ROWS.replace("1.5", "#N/A"), "row 1, column 'x1': '#N/A' is not a number"),
        (CLEAN.replace("0,007", "0,", 1), "row 3, column 'kind': the label is missing"),
        ("c,result\n<0.1,neg\n0.2,neg\n5,pos\n", "row 2, column 'c': '<0.1' is not a number"),
        ("c,result\n<0.1,rare\n0.2,neg\n5,pos\n", "row 2, column 'c': '<0.1' is not a number"),
        ("c,result\nND,neg\nlow,pos\n0.2,neg\n5,pos\n", "row 2, column 'c': 'ND' is not a number"),
        ("<0.1,neg\n0.2,neg\n5,pos\n", "row 1, column 'x1': '<0.1' is not a number"),
        (CLEAN + "1,2,3,4\n", "row 6 has 4 cells"),
        ("a;b\n1.200;x\n3.400;y\n", "1.2 with --decimal point and 1200 with --decimal comma"),
        ("0,1,2\n5,6,0\n7,8,1\n", "--header or --no-header"),
        ("a,a,b\n1,2,x\n", "two columns called 'a'"),
        ("", "no rows of numbers"),
    ],
)
def test_a_bad_table_is_named_with_the_cause(saved, text, cause):
    with pytest.raises(NbnnError, match=f"t.csv.*{cause}"):
        content(saved("t.csv", text))


@given(
    values=st.lists(st.lists(st.floats(-1e9, 1e9), min_size=2, max_size=2), min_size=1, max_size=6),
    style=st.sampled_from([",.", "\t.", " .", "|.", ";.", ";,", "\t,"]),
    header=st.booleans(),
)
def test_numbers_are_read_exactly(scratch, values, style, header):
    delimiter, mark = style
    rows = [["a", "b", "c"]] * header + [[*map(repr, row), "x"] for row in [*values, [0.5, 0.25]]]
    (scratch / "t.txt").write_text("\n".join(map(delimiter.join, rows)).replace(".", mark))
    assert content(scratch / "t.txt")[0] == [*values, [0.5, 0.25]]


@given(
    text=st.lists(
        st.lists(st.sampled_from(["1", "2.5", "x", "", '"', "#", " ", "1;2"]), max_size=4), max_size=5
    ),
    header=st.sampled_from([None, True, False]),
)
def test_any_text_gives_finite_numbers_or_a_named_error(scratch, text, header):
    (scratch / "any.txt").write_text("\n".join(map(",".join, text)))
    try:
        values, labels = content(scratch / "any.txt", header=header)
    except NbnnError as error:
        assert "any.txt" in str(error)
    else:
        assert np.isfinite(values).all() and len(values) == len(labels)
