"""Two jobs write one output. The first is held at some moment, while the second runs from start to end."""

from pathlib import Path

import pytest

from tests.faults.files import contents, names
from tests.faults.launcher import Run

DISTANCES = ["distances", "in/features.h5", "-o", "out/d.h5", "--index"]


# The job has three chunks, and its fourth rename is that of the output.
@pytest.mark.parametrize("moment", [1, 2, 3, 4])
def test_with_the_same_settings_both_succeed(here, nbnn, moment):
    first = Run(here, *DISTANCES, "in/index.h5", hold_at=moment).held()
    nbnn(*DISTANCES, "in/index.h5")
    first.release().ends()
    assert contents(Path("out/d.h5")) == contents(Path("in/distances.h5"))
    assert names(here / "out") == ["d.h5"]


@pytest.mark.parametrize("moment", [2, 4])
def test_with_other_settings_the_last_to_end_wins(here, nbnn, moment):
    first = Run(here, *DISTANCES, "in/index.h5", hold_at=moment).held()
    assert "Resuming" not in nbnn(*DISTANCES, "in/ivf.h5").stderr
    assert contents(Path("out/d.h5")) != contents(Path("in/distances.h5"))
    first.release().ends()
    assert contents(Path("out/d.h5")) == contents(Path("in/distances.h5"))
    assert names(here / "out") == ["d.h5"]


def test_a_job_whose_chunks_the_other_removed_still_prints_its_labels(here):
    command = ["predict", "in/model.h5", "in/photos"]
    first = Run(here, *command, "--jobs", 1, hold_at=2).held()
    second = Run(here, *command).ends()
    assert "Resuming after 32" in second.stderr
    assert first.release().ends().stdout == second.stdout
    assert names(here) == ["in", "out"]


def test_jobs_that_run_freely_side_by_side_all_succeed(here):
    for run in [Run(here, "extract", "in/photos", "-o", "out/f.h5") for _ in range(3)]:
        run.ends()
    assert contents(Path("out/f.h5")) == contents(Path("in/features.h5"))
    assert names(here / "out") == ["f.h5"]
