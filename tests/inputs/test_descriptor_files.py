import io
import struct
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.inputs.descriptor_files.formats import format_of

VECTORS = np.arange(1, 13).reshape(2, 6)


# Each writer puts every point at (10.5, 20.5) in our coordinates, with a patch 24 pixels wide.
def spaced(values):
    return " ".join(map(str, values))


def koen1(vectors):
    points = "".join(f"<CIRCLE 11 21 2 0 0.1>; {spaced(row)};\r\n" for row in vectors)
    return f"KOEN1\r\n{vectors.shape[1]}\r\n{len(vectors)}\r\n{points}".encode()


def lowe(vectors):
    points = "".join(f"20 10 2 -1.5\n {spaced(row[:2])}\n {spaced(row[2:])}\n" for row in vectors)
    return f"{spaced(vectors.shape)}\n{points}".encode()


def oxford(vectors):
    points = "".join(f"10 20 {1 / 144} 0 {1 / 144} {spaced(row)}\n" for row in vectors)
    return f"{vectors.shape[1]}\n{len(vectors)}\n{points}".encode()


def bindesc1(vectors):
    header = b"BINDESC1CIRCLE  " + struct.pack("<4I", 5, vectors.shape[1], len(vectors), 8)
    return header + np.tile([11.0, 21, 2, 0, 0], len(vectors)).tobytes() + vectors.astype("<f8").tobytes()


def npz(vectors, **more):
    stream, count = io.BytesIO(), len(vectors)
    points = {"xy": np.tile([10.5, 20.5], (count, 1)), "scale": np.full(count, 24)}
    np.savez(stream, descriptors=np.asfortranarray(vectors), **points | more)
    return stream.getvalue()


WRITERS = {"koen1": koen1, "lowe": lowe, "oxford": oxford, "bindesc1": bindesc1, "numpy": npz}


def read(path):
    return format_of(path).readers[""](path)


@given(
    name=st.sampled_from(list(WRITERS)),
    vectors=arrays(np.int16, st.tuples(st.integers(1, 4), st.integers(2, 9))),
)
def test_content_tells_the_format_and_all_agree(scratch, name, vectors):
    path = scratch / "points.dat"
    path.write_bytes(WRITERS[name](vectors))
    imported = read(path)
    assert format_of(path).name == name
    assert np.array_equal(imported.vectors, vectors)
    np.testing.assert_allclose(np.c_[imported.xy, imported.scale], [[10.5, 20.5, 24]] * len(vectors))


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_may_have_no_points(saved, name):
    assert len(read(saved("none", WRITERS[name](VECTORS[:0]))).vectors) == 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_text_saved_by_notepad(saved, encoding):
    assert np.array_equal(read(saved("a", koen1(VECTORS).decode().encode(encoding))).vectors, VECTORS)


@pytest.mark.parametrize("text", ["", "Notes\n", "2020 12\nwas cold\n", "0 0.5 0.5 0.2 0.2\n", "1,2\n3,4\n"])
def test_other_files_are_not_descriptors(saved, text):
    assert format_of(saved("notes.txt", text)) is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (koen1(VECTORS).replace(b" 12;", b";"), "line 5: this point has 10 numbers"),
        (koen1(VECTORS).replace(b" 3 ", b" x "), "line 4: could not convert"),
        (koen1(VECTORS).replace(b"\n2\r", b"\n3\r"), "line 5: the header announces 3 points"),
        (lowe(VECTORS)[:-4], "line 5: this point has 9 numbers"),
        (oxford(VECTORS).replace(b" 12", b" nan"), "line 4: a value is NaN"),
        (bindesc1(VECTORS)[:-1], "the data are not there"),
        (npz(VECTORS * np.inf), "NaN or infinity"),
        (npz(VECTORS, xy=np.zeros((3, 2))), r"positions have the shape \(3, 2\)"),
        (npz(VECTORS.astype(object)), "plain numbers"),
        (npz(VECTORS)[:-30], "damaged or truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_file_is_named_with_the_line(saved, content, cause):
    with pytest.raises(NbnnError, match=f"bad.npz.*{cause}"):
        read(saved("bad.npz", content))


def test_a_huge_header_is_refused_at_once(saved, memory_cap):
    npy, archive = io.BytesIO(), io.BytesIO()
    np.lib.format.write_array_header_1_0(npy, {"descr": "<f8", "fortran_order": False, "shape": (10**9, 128)})
    with zipfile.ZipFile(archive, "w") as members:
        members.writestr("descriptors.npy", npy.getvalue())
    for content in (
        "KOEN1\n128\n4000000000\n",
        "4000000000 128\n",
        "4000000000\n4000000000\n1 2 3 4 5 6\n",
        b"BINDESC1CIRCLE  " + struct.pack("<4I", 5, 128, 4 * 10**9, 8),
        npy.getvalue(),
        archive.getvalue(),
    ):
        with pytest.raises(NbnnError, match="huge"):
            read(saved("huge", content))


@given(name=st.sampled_from(list(WRITERS)), at=st.floats(0, 1), change=st.binary(max_size=2))
def test_damage_gives_finite_numbers_or_a_named_error(scratch, name, at, change):
    content, path = WRITERS[name](VECTORS), scratch / "damaged"
    cut = int(at * len(content))
    path.write_bytes(content[:cut] + change + content[cut + 1 :])
    try:
        assert format_of(path) is None or np.isfinite(read(path).vectors).all()
    except NbnnError as error:
        assert "damaged" in str(error)
