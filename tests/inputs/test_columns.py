import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.inputs.columns import read_columns
from nbnn_cli.inputs.sheets import read_sheet

CLEAN = "path,label\né.jpg,007\nb c.jpg,-1\n"


def cells(path):
    return [(row["path"], row["label"]) for row in read_columns(path, ["path"], ["label"])]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n,,,\n\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "My photos, 2020\n\n" + CLEAN,
        'Notes,LABEL,Path\n"one, two",007,é.jpg\nNotes,LABEL,Path\n,-1,b c.jpg',
    ],
)
def test_files_from_excel_and_notepad_read_like_clean_ones(saved, content):
    assert cells(saved("list.csv", content)) == [("é.jpg", "007"), ("b c.jpg", "-1")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "It is empty"),
        ("file,label\n", "no header row with 'path'"),
        ("path,path\n", "line 1: two columns"),
        ("path,label\n\na,b.jpg,cat\n", "line 3: 3 cells"),
        ('path,label\n"a.jpg,cat\nb.jpg,dog\n', "line 2: this is not valid CSV"),
        (b"PK\x03\x04\0\0", "not a text file: it has a NUL byte on line 1"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(saved, content, cause):
    with pytest.raises(NbnnError, match=f"list.csv.*{cause}"):
        cells(saved("list.csv", content))


words = st.text('ab7é猫 ,;|"', min_size=1, max_size=6).map(str.strip).filter(bool)


@given(
    rows=st.lists(st.tuples(words, words), max_size=5),
    delimiter=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_what_the_csv_module_writes_is_read_back(scratch, rows, delimiter, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("path", "label"), *rows])
    (scratch / "list.csv").write_bytes(text.getvalue().encode(encoding))
    assert cells(scratch / "list.csv") == rows


@given(body=st.binary(max_size=40) | st.text(',;"\r\n a', max_size=20).map(str.encode))
def test_any_bytes_give_rows_or_a_named_error(scratch, body):
    (scratch / "any.csv").write_bytes(b"path,label\n" + body)
    try:
        assert all(row.line > 1 for row in read_columns(scratch / "any.csv", ["path"]))
    except NbnnError as error:
        assert "any.csv" in str(error)


@pytest.mark.parametrize(
    ("encoding", "said"),
    [
        ("utf-8", ""),
        ("utf-8-sig", ""),
        ("utf-16", "was read as UTF-16."),
    ],
)
def test_another_encoding_than_utf_8_is_named(saved, caplog, encoding, said):
    caplog.set_level("INFO", "nbnn")
    cells(saved("list.csv", CLEAN.encode(encoding)))
    assert "".join(caplog.messages).partition("is not UTF-8, and ")[2] == said


@pytest.mark.parametrize(("word", "encoding"), [("café", "cp1252"), ("кошка", "cp1251")])
def test_the_warning_shows_a_word_in_both_windows_encodings(saved, caplog, word, encoding):
    cells(saved("list.csv", f"path,label\na.jpg,{word}\n".encode(encoding)))
    western, cyrillic = (word.encode(encoding).decode(each) for each in ("cp1252", "cp1251"))
    assert f"read as Windows-1252. If {western!r} looks wrong" in caplog.text
    assert f"in Windows-1251, for one, it is {cyrillic!r}" in caplog.text


@pytest.mark.parametrize("strict", [True, False])
@pytest.mark.parametrize("delimiter", [",", ";", "\t", ", ", " "])
@pytest.mark.parametrize(
    "rows",
    [
        'a,x,"|b,x,"|c,y,n',
        'a,x,"odd|b,x,n|c,y,5"',
        'a,"x,n|b,x",n|c,y,n',
        'a,x,"odd||b,x,n|c,y,n',
        'a,x,"odd|b,x|c",y,n',
    ],
)
def test_a_quote_that_swallows_rows_is_an_error(saved, rows, delimiter, strict):
    path = saved("list.csv", f"path,label,note|z,y,n|{rows}|".replace("|", "\n").replace(",", delimiter))
    with pytest.raises(NbnnError, match=r"line 3: .*double quote"):
        list(read_sheet(path, bool, delimiter[0]).records(strict=strict))


@pytest.mark.parametrize("note", ["two\nlines", "seen at dawn,\nby the gate, alone, wet", "a\n\nb\nc,d"])
def test_a_note_may_have_several_lines(saved, note):
    text = f'path,label,note\na,x,"{note}"\nb,y,"{note}"\n'
    assert cells(saved("list.csv", text)) == [("a", "x"), ("b", "y")]


def test_many_files_in_another_encoding_do_not_flood_the_terminal(nbnn, saved, tmp_path):
    lists = [saved(f"{number}.csv", "path\né.jpg\n".encode("cp1252")) for number in range(5)]
    saved("é.jpg")
    said = nbnn("extract", *lists, "--strict", "-o", tmp_path / "features.h5", code=1).stderr
    assert said.count("Windows-1252") == 3 and "Further such files are not named" in said
