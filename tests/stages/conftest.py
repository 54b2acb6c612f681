import csv

import pytest

from tests.photos import write_classes


@pytest.fixture(scope="session")
def rows():
    """Read a CSV file."""
    return lambda path: list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture(scope="session")
def staged(tmp_path_factory, nbnn):
    """A folder with three classes of photos, and each stage's file. Tests must not change it."""
    folder = tmp_path_factory.mktemp("staged")
    write_classes(folder / "photos", 10)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for command in (
            "extract photos -o features.h5",
            "split features.h5 --train 6 --test 4 -o split.csv",
            "index features.h5 --split split.csv --part train -o index.h5",
            "distances features.h5 --index index.h5 --split split.csv --part train -o train.h5",
            "distances features.h5 --index index.h5 --split split.csv --part test -o test.h5",
            "learn train.h5 -o weights.h5",
            "classify test.h5 --weights weights.h5 -o predictions.h5 --csv predictions.csv",
            "train photos --preset balanced -o model.h5",
        ):
            nbnn(*command.split())
    return folder


@pytest.fixture
def run(tmp_path, monkeypatch, staged, nbnn):
    """Run a command line in an empty folder, in which `@` stands for the staged one."""
    monkeypatch.chdir(tmp_path)
    return lambda line, code=0: nbnn(*(word.replace("@", str(staged)) for word in line.split()), code=code)
