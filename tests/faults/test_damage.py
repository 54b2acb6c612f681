"""A damaged file is refused by name, unless the damage lies where it changes nothing."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from click.testing import CliRunner

from nbnn_cli.cli.main import cli
from tests.faults.files import contents

FLIPS = 24

USES = {
    "features.h5": "distances bad.h5 --index in/index.h5 --split in/split.csv --part train -o out/r.h5",
    **dict.fromkeys(
        ("index.h5", "hnsw.h5", "ivf.h5"),
        "distances in/features.h5 --index bad.h5 --split in/split.csv --part train -o out/r.h5",
    ),
    "distances.h5": "classify bad.h5 -o out/r.h5",
    "weights.h5": "classify in/distances.h5 --weights bad.h5 -o out/r.h5",
    "predictions.h5": "evaluate bad.h5 --json out/r.json",
    "object-distances.h5": "detect bad.h5 -o out/r.h5",
    "detections.h5": "evaluate bad.h5 --json out/r.json",
    "model.h5": "predict bad.h5 in/photos/dots/00.png -o out/r.h5",
    "bayes.h5": "bayes predict bad.h5 in/table.csv -o out/r.csv",
}


def outcome(command, data):
    """What the command makes of a file with these bytes, or None if it refuses the file."""
    Path("bad.h5").write_bytes(data)
    result = CliRunner().invoke(cli, command.split(), catch_exceptions=False)
    if result.exit_code:
        assert result.exit_code == 1
        assert result.stderr.startswith(("Error: bad.h5 is damaged", "Error: bad.h5 is not an HDF5 file"))
        assert not any(Path("out").iterdir())
        return None
    found = [result.stdout]
    for output in Path("out").iterdir():
        found.append(contents(output))
        output.unlink()
    return found


def chunks_of(path):
    """Where the chunks of each dataset lie."""
    found = {}

    def note(name, item):
        if isinstance(item, h5py.Dataset) and item.chunks:
            chunks = map(item.id.get_chunk_info, range(item.id.get_num_chunks()))
            found[name] = [slice(each.byte_offset, each.byte_offset + each.size) for each in chunks]

    with h5py.File(path) as file:
        file.visititems(note)
    return found


def flipped(data, place, bit=0):
    damaged = bytearray(data)
    damaged[place] ^= 1 << bit
    return damaged


@pytest.mark.parametrize("name", USES)
def test_a_flipped_bit_is_refused_or_harmless(here, name):
    path = Path("in", name)
    data = path.read_bytes()
    sound = outcome(USES[name], data)
    assert sound is not None
    # Half go to HDF5's own structures, which are the smaller part of a file and the one that could crash it.
    in_chunk = np.zeros(len(data), bool)
    for spans in chunks_of(path).values():
        for span in spans:
            in_chunk[span] = True
    random, used = np.random.default_rng(0), np.frombuffer(data, np.uint8) != 0
    places = [random.choice(np.flatnonzero(used & part), FLIPS // 2) for part in (in_chunk, ~in_chunk)]
    outcomes = [outcome(USES[name], flipped(data, place, place % 8)) for place in np.concatenate(places)]
    assert None in outcomes
    assert all(each in (None, sound) for each in outcomes)


@pytest.mark.parametrize("name", USES)
def test_a_truncated_file_is_refused(here, name):
    data = Path("in", name).read_bytes()
    for length in (0, 5, 8, 47, 1000, len(data) // 2, len(data) - 1):
        assert outcome(USES[name], data[:length]) is None


@pytest.mark.parametrize("name", ["hnsw.h5", "ivf.h5"])
def test_a_flipped_bit_in_any_array_of_a_search_is_refused(here, name):
    path = Path("in", name)
    spans = {key: spans for key, spans in chunks_of(path).items() if key.startswith("index/1/0/")}
    assert any("/state/" in key for key in spans)
    for key, (first, *_) in spans.items():
        assert outcome(USES[name], flipped(path.read_bytes(), first.start)) is None, key


@pytest.mark.parametrize("name", USES)
def test_info_accepts_a_sound_file_and_finds_a_chunk_of_zeros(here, name):
    path = Path("in", name)
    data = bytearray(path.read_bytes())
    assert outcome("info bad.h5", data) is not None
    span = max(
        (span for spans in chunks_of(path).values() for span in spans),
        key=lambda span: np.count_nonzero(np.frombuffer(data[span], np.uint8)),
    )
    data[span] = bytes(span.stop - span.start)  # Whose Fletcher-32 checksum is zero too.
    assert outcome("info bad.h5", data) is None


@pytest.mark.parametrize("name", ["hnsw.h5", "weights.h5", "bayes.h5"])
def test_a_chunk_of_zeros_is_refused_by_any_command_that_reads_it(here, name):
    path = Path("in", name)
    data = path.read_bytes()
    sound, outcomes = outcome(USES[name], data), {}
    for key, spans in chunks_of(path).items():
        if spans and not key.startswith(("index/0", "index/2")):  # One reference set stands for all.
            damaged = bytearray(data)
            damaged[spans[0]] = bytes(spans[0].stop - spans[0].start)
            outcomes[key] = outcome(USES[name], damaged)
    assert None in outcomes.values()
    assert [key for key, each in outcomes.items() if each not in (None, sound)] == []


def test_a_graph_with_a_bad_link_and_good_checksums_is_refused(here):
    Path("edited.h5").write_bytes(Path("in/hnsw.h5").read_bytes())
    with h5py.File("edited.h5", "r+") as file:
        file["index/1/0/state/data_level0"][4:8] = 127
    assert outcome(USES["hnsw.h5"], Path("edited.h5").read_bytes()) is None
