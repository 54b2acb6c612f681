"""An experiment's outputs replace none of its inputs, and do not become its photos."""

from pathlib import Path

from tests.photos import write_classes


def test_the_table_is_not_written_over_the_annotations(nbnn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_classes(Path("photos"), 4, size=(48, 40))
    boxes = "filename,class,xmin,ymin,xmax,ymax\n" + "".join(
        f"dots/0{n}.png,dots,5,5,40,30\n" for n in range(4)
    )
    Path("study.csv").write_text(boxes)
    Path("study.toml").write_text(
        'photos = "photos"\nannotations = "study.csv"\nsplit.train = 2\nindex.objects = ["dots"]\n'
    )
    said = nbnn("experiment", "study.toml", "--data", ".", "--out", ".", code=1).stderr
    assert "study.csv is both an input and an output" in said
    assert Path("study.csv").read_text() == boxes and not Path("work").exists()


def test_its_work_is_no_class_and_notes_in_its_table_are_kept(nbnn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_classes(Path(), 12, size=(48, 40))
    Path("study.toml").write_text('photos = "."\nclassifier = "plain"\nsplit.train = 2\n')
    command = ["experiment", "study.toml", "--data", ".", "--out", "out", "--quick"]
    nbnn(*command)
    assert list(Path("out").rglob("*.png"))
    Path("out/quick/study.md").write_text("my notes")
    assert "0 of" in nbnn(*command).stderr
    assert [each.read_text() for each in Path("out").rglob("*.bak")] == ["my notes"]
