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
        'a,b,kind\n150%,-$2,rosé\n325%,"$1,200.00",007\n400 %,$0,007\n500%,$1,rosé\n',
        "C#a,b,cD#kind,mC#note\n" + ROWS.replace("\n", ",1\n"),
        CLEAN.replace("-2", "(2.00)"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        f"```csv\n{CLEAN}```\n",
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ", "),
        "% Wine\n@RELATION r\n@ATTRIBUTE 'a a' INTEGER\n@attribute\tb real\n"
        "@attribute kind {rosé,'007'}\n@DATA\n" + ROWS,
        "@relation r\n@attribute a real\n@attribute b real\n@attribute c {007,rosé}\n@data\n"
        "{0 1.5,1 -2,2 rosé}\n{0 3.25,1 1200}\n% Sparse\n{0 4}\n{0 5,1 1,2 rosé}\n",
        "kind\ta\tb\tm\nd\tc\tcontinuous\tc\nclass\t\t\tmeta\n"
        "rosé\t1.5\t-2\t1\n007\t3.25\t1200\t1\n007\t4\t0\t2\nrosé\t5\t1\t1\n",
        ("a,b,kind\nc,c,rosé 007\n,,\n" + ROWS).replace(",", "\t"),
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


def test_a_column_of_remarks_is_left_out(saved, caplog):
    path = saved("t.csv", "a,b,kind,note\n" + "".join(f"{row},by {row[0]}a\n" for row in ROWS.split()))
    assert content(path, label="kind") == (VALUES, LABELS)
    assert "left out 'note'" in caplog.text


def test_a_last_column_of_numbers_is_not_guessed_to_be_the_label_beside_words(saved):
    with pytest.raises(NbnnError, match=r"last column, 'b', or the words in 'kind'.*--label"):
        content(saved("t.csv", "kind,a,b\nx,1.5,1\nx,2.5,2\ny,3.5,3\n"))


def test_columns_are_chosen_by_name_or_position(saved):
    path = saved("t.csv", ROWS)
    assert content(path, columns=("x", "y", "z"), features=("y",), label="3") == (
        [[-2], [1200], [0], [1]],
        LABELS,
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("@relation r\n@attribute a real\n@attribute b {x}\n@data\n1,y\n", "not valid ARFF.*line 5"),
        ('a,label,note\n1,x,ok\n2,y,"odd\n3,x,ok\n4,y,ok\n', "line 3: a double quote"),
        ("c,result\n<0.1,neg\n0.2,neg\n5,pos\n", "row 2, column 'c': '<0.1' is not a number"),
        ("c,result\n<0.1,rare\n0.2,neg\n5,pos\n", "row 2, column 'c': '<0.1' is not a number"),
        ("c,result\nND,neg\nlow,pos\n0.2,neg\n5,pos\n", "row 2, column 'c': 'ND' is not a number"),
        ("<0.1,neg\n0.2,neg\n5,pos\n", "row 1, column 'x1': '<0.1' is not a number"),
        (CLEAN + "1,2,3,4\n", "row 6 has 4 cells"),
        ("a;b\n1.200;x\n3.400;y\n", "1.2 with --decimal point and 1200 with --decimal comma"),
        ("0,1,2\n5,6,0\n7,8,1\n", "--header or --no-header"),
        ("a,a,b\n1,2,x\n", "two columns called 'a'"),
        ("", "has no rows"),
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
def test_any_text_gives_numbers_or_a_named_error(scratch, text, header):
    (scratch / "any.txt").write_text("\n".join(map(",".join, text)))
    try:
        values, labels = content(scratch / "any.txt", header=header)
    except NbnnError as error:
        assert "any.txt" in str(error)
    else:
        assert not np.isinf(values).any() and len(values) == len(labels)


@pytest.mark.parametrize("mark", ["", "?", "NA", "nan", "#N/A", "#DIV/0!"])
@pytest.mark.parametrize("text", [CLEAN, ROWS])
def test_a_gap_is_nan_and_a_row_without_a_label_is_left_out(saved, caplog, text, mark):
    values, labels = content(saved("t.csv", text.replace("1.5", mark) + f"7,7,{mark}\n"))
    np.testing.assert_equal(values, [[np.nan, -2], *VALUES[1:]])
    assert labels == LABELS and "left out 1 row" in caplog.text


@pytest.mark.parametrize("delimiter", [",", ";", "\t", " "])
@pytest.mark.parametrize("top", ["", "sky,windy,play\n", "Weather\n\nsky,windy,play\n"])
def test_a_table_of_words(saved, top, delimiter):
    text = top + "sunny,TRUE,no\nSunny,False,yes\nnone,?,yes\nrainy,true,no\n"
    table = read_table(saved("t.csv", text.replace(",", delimiter)), TableSettings())
    assert list(table.columns.words.values()) == [["none", "rainy", "sunny"], ["false", "true"]]
    np.testing.assert_equal(table.values, [[2, 1], [2, 0], [0, np.nan], [1, 1]])
    assert table.columns.label == ("play" if top else "x3")


def test_a_few_categories_may_be_mostly_numbers(saved):
    text = "doors,label\n" + "2,a\n3,b\n4.0,a\n5more,b\n" * 2
    assert read_table(saved("t.csv", text), TableSettings()).columns.words == {
        "doors": ["2", "3", "4", "5more"]
    }


@pytest.mark.parametrize(("step", "words"), [(2, ["a", ""]), (3, ["a"])])
def test_gaps_among_words_count_as_a_word_if_they_follow_the_class(saved, step, words):
    text = "boat,label\n" + "".join(f"{'a' * bool(row % step)},{row % 2}\n" for row in range(60))
    assert read_table(saved("t.csv", text), TableSettings()).columns.words == {"boat": words}


RANDOM = np.random.default_rng(0)
COUNT = np.arange(1, 121)


@pytest.mark.parametrize(
    ("name", "column", "is_id"),
    [
        ("x", COUNT + (COUNT > 40), True),
        ("x", RANDOM.permutation(np.cumsum(RANDOM.integers(1, 9, 120))), True),
        ("x", RANDOM.permutation(COUNT + 1000 * (COUNT > 60)), True),
        ("x", np.r_[COUNT[:-1], 7], True),
        ("x", np.cumsum(RANDOM.integers(1, 9999, 120)), True),
        ("Serial no.", RANDOM.permutation(COUNT**3), True),
        ("subjectID", COUNT // 4, True),
        ("x", [f"P-{number}" for number in COUNT], True),
        ("ID", RANDOM.random(120), False),  # An inner diameter.
        ("lipid", RANDOM.integers(100, 200, 120), False),
        ("x", RANDOM.integers(0, 10**6, 120), False),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_id_is_no_feature_unless_it_is_named(saved, name, column, is_id):
    text = f"a,{name},label\n" + "".join(f"0.5,{cell},{at // 60}\n" for at, cell in enumerate(column))
    path = saved("t.csv", text)
    assert read_table(path, TableSettings()).columns.features == ["a", name][: 2 - is_id]
    assert read_table(path, TableSettings(features=(name,))).columns.features == [name]


@pytest.mark.parametrize(
    ("name", "order"), [("x", np.flip), ("Sample", np.random.default_rng(0).permutation)]
)
def test_an_id_with_wide_gaps_is_left_out_in_any_order(saved, name, order):
    ids = order(np.cumsum(np.random.default_rng(1).integers(1, 90, 40)))
    path = saved("t.csv", f"a,{name},label\n" + "".join(f"0.{each},{each},{each % 2}\n" for each in ids))
    assert read_table(path, TableSettings()).columns.features == ["a"]


@pytest.mark.parametrize(
    ("name", "text", "kind"),
    [("t.txt", "+1 1:0.5 2:3\n", "LIBSVM"), ("t.json", '[{"a": 1}]', "JSON"), ("t.xlsx", "PK\0", "workbook")],
)
def test_other_formats_are_refused_by_name(saved, name, text, kind):
    with pytest.raises(NbnnError, match=f"{kind}.*CSV"):
        read_table(saved(name, text), TableSettings())
