import json

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.storage.container import Header, Reader, writing
from nbnn_cli.storage.zero_chunks import note_written


@given(parts=st.lists(st.lists(st.sampled_from([0, 0, 0, 1]), max_size=7)), size=st.integers(1, 4))
def test_zero_chunks_do_not_depend_on_how_the_rows_were_appended(parts, size):
    found, rows = set(), []
    for part in parts:
        note_written(found, np.array(part), len(rows), size)
        rows += part
    assert found == {
        start // size for start in range(0, len(rows), size) if not any(rows[start : start + size])
    }


@pytest.fixture
def path(tmp_path):
    """Its dataset has three chunks of 1,024 rows, and the middle one is really zero."""
    with writing(tmp_path / "a.h5", Header("features")) as writer:
        for value in (1, 0, 2):
            writer.append("rows", np.full((1024, 8), value, np.uint8))
    return tmp_path / "a.h5"


def test_real_zeros_cost_no_verification(path, monkeypatch):
    monkeypatch.delattr(Reader, "verify")
    with Reader(path) as reader, h5py.File(path) as file:
        assert reader.array("rows")[::1024, 0].tolist() == [1, 0, 2]
        assert json.loads(file.attrs["zero_chunks"]) == {"rows": [1]}


@pytest.mark.parametrize("lists_them", [True, False])
def test_lost_rows_are_refused_however_they_are_read(path, lists_them):
    with h5py.File(path, "r+") as file:
        if not lists_them:  # As in format version 1.
            del file.attrs["zero_chunks"]
    with Reader(path) as reader:
        assert reader.array("rows").sum() == 3 * 1024 * 8
    with h5py.File(path, "r+") as file:
        file["rows"][2048:] = 0
    with Reader(path) as reader:
        assert reader.array("rows", slice(0, 5)).all()
        for read in (lambda: reader.array("rows", slice(2050, 2051)), lambda: list(reader.blocks("rows"))):
            with pytest.raises(NbnnError, match="damaged"):
                read()
