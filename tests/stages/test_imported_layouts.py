"""Arrays as networks and pandas give them are read like a plain grid or matrix."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.features import FeaturesFile

TOKENS = np.random.default_rng(0).normal(size=(54, 384))
GRID = TOKENS[5:].reshape(7, 7, -1)


@pytest.fixture
def imported(run):
    def read(save):
        Path(folder := f"set{len(list(Path().glob('set*')))}").mkdir()
        Image.new("RGB", (64, 48)).save(f"{folder}/1.png")
        save(f"{folder}/1")
        run(f"import {folder} -o {folder}/f.h5")
        with Reader(Path(folder, "f.h5")) as reader:
            file = FeaturesFile(reader)
            found = {kind.name: file.patches(0, kind.name) for kind in file.kinds}
        return {name: (each.vectors.tolist(), each.xy.tolist()) for name, each in found.items()}

    return read


@pytest.mark.parametrize(
    "save",
    [
        lambda stem: np.save(stem, TOKENS[None, [0, *range(5, 54)]]),
        lambda stem: np.savez(stem, last_hidden_state=TOKENS, pooler_output=TOKENS[1]),
        lambda stem: np.savez(stem, x_norm_clstoken=TOKENS[0], x_norm_patchtokens=TOKENS[5:]),
    ],
)
def test_a_sequence_of_tokens_is_a_class_token_and_a_grid(imported, save):
    assert imported(save) == imported(lambda stem: np.savez(stem, tokens=GRID, class_token=TOKENS[0]))


def test_a_count_that_is_square_by_chance_makes_no_grid(imported):
    found = imported(lambda stem: (np.save(stem, TOKENS[:50]), np.save(f"{stem}0", TOKENS[:51])))
    assert [len(vectors) for vectors, _ in found.values()] == [50]


def test_the_photos_shape_tells_that_few_dimensions_come_first(imported):
    grid = TOKENS[:12, :320].reshape(12, 16, 20)
    assert imported(lambda stem: np.save(stem, np.moveaxis(grid, 2, 0))) == imported(
        lambda stem: np.save(stem, grid)
    )


@pytest.mark.parametrize("index", [False, True])
def test_pandas_numbering_is_no_descriptor(imported, index):
    rows = TOKENS[:3, :20]
    table = np.column_stack([np.arange(3)] * index + [rows])
    header = "," * index + ",".join(map(str, range(20)))
    found = imported(lambda stem: np.savetxt(f"{stem}.csv", table, delimiter=",", header=header, comments=""))
    assert found == imported(lambda stem: np.save(stem, rows))


def test_a_table_with_a_row_per_photo_is_refused(run):
    values = ",".join(map(str, range(20)))
    Path("all.csv").write_text(f",{values}\ncat/1.jpg,{values}\n")
    assert "Save a file per photo" in run("import all.csv -o f.h5", code=1).stderr
