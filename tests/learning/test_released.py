"""Distances of format version 1 give the weights that the release learned from them."""

import tarfile
from pathlib import Path

import h5py
import pytest

ARCHIVE = Path(__file__).resolve().parents[1] / "storage" / "version-1.tar.xz"


@pytest.mark.parametrize("prefix", ["", "object-"])
def test_the_weights_are_the_recorded_ones(nbnn, prefix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with tarfile.open(ARCHIVE) as archive:
        for name in ("distances.h5", "weights.h5"):
            Path(name).write_bytes(archive.extractfile(prefix + name).read())
    nbnn("learn", "distances.h5", "-o", "again.h5")
    names = ["alpha", "beta", "bias", *(["window/alpha", "window/beta", "window/gain"] if prefix else [])]
    with h5py.File("weights.h5") as recorded, h5py.File("again.h5") as again:
        for name in names:
            assert again["weights"][name][()] == pytest.approx(
                recorded["weights"][name][()], rel=1e-5, abs=1e-6
            )
