"""Experiments on a stand-in for SLURM. real_slurm.py shows as much of the same as one real node can."""

import json
from pathlib import Path

import pytest

from nbnn_cli.experiments import sbatch, slurm, tasks
from tests.experiments.stand_in import FAILED, POLICY, StandIn
from tests.network.checkpoints import write_checkpoint
from tests.photos import write_classes

STUDY = """
photos = "photos"
classifier = "plain"
split = { train = 2, test = 2 }
extract.step = 32
"""
STAGES_OF_ONE_RUN = 7


@pytest.fixture
def site(tmp_path, monkeypatch):
    site = StandIn()
    for module, name in ((sbatch, "subprocess"), (sbatch, "time"), (slurm, "time")):
        monkeypatch.setattr(module, name, site)
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.chdir(tmp_path)
    write_classes(tmp_path / "photos", 4)
    return site


@pytest.fixture
def run(nbnn, site):
    def experiment(config="", code=0, executor="slurm", name="study"):
        Path(f"{name}.toml").write_text(STUDY + config)
        return nbnn("experiment", f"{name}.toml", "--data", ".", "--executor", executor, code=code).stderr

    return experiment


def scores():
    return [run["scores"] for run in json.loads(Path("out/study.json").read_text())["cases"][0]["runs"]]


def test_shards_give_the_local_numbers(run):
    run("[slurm]\nextract.shards = 2\nindex.shards = 2\ndistances.shards = 3")
    on_slurm = scores()
    assert not list(Path("out").glob("work/index/*.h5"))
    Path("out").rename("first")
    run(executor="local")
    assert scores() == on_slurm


def test_variables_neither_reach_the_jobs_nor_hide_them(run, site, monkeypatch):
    dropped = ["SLURM_MEM_PER_CPU", "SLURM_JOB_ID", "SQUEUE_PARTITION", "SBATCH_JOB_NAME", "SBATCH_TIMELIMIT"]
    dropped += ["SBATCH_PARTITION"]  # The config names one.
    for name in (*dropped, "SLURM_CONF", "SBATCH_ACCOUNT"):
        monkeypatch.setenv(name, "500")
    site.polls_to_start = 30
    run('slurm.partition = "cpu"')
    assert len(site.accepted) == STAGES_OF_ONE_RUN
    assert not set(dropped) & set(site.environments[1])
    assert {"SLURM_CONF", "SBATCH_ACCOUNT"} <= set(site.environments[1])


@pytest.mark.parametrize("by_variable", [False, True])
def test_jobs_on_another_cluster_are_waited_for(run, site, monkeypatch, by_variable):
    site.polls_to_start = 30
    if by_variable:
        monkeypatch.setenv("SBATCH_CLUSTERS", "second")
    run("" if by_variable else 'slurm.options.clusters = "second"')
    assert [job["clusters"] for job in site.accepted] == ["second"] * STAGES_OF_ONE_RUN


@pytest.mark.parametrize("limit", ["largest_array", "most_queued"])
@pytest.mark.parametrize("value", [1, 4])
def test_jobs_are_submitted_within_a_site_s_limits(run, site, limit, value):
    setattr(site, limit, value)
    run("runs = 5\nslurm.at_once = 3")
    assert len(scores()) == 5
    assert len(site.accepted) == 2 + 5 * 5
    assert site.longest_queue <= 4  # Three of one stage, and the extraction beside the splits.


def test_a_limit_that_waiting_cannot_lift_is_an_error(run, site):
    site.queue.append({"id": "9", "job-name": "other", "clusters": None, "polls": float("inf")})
    site.refusal = f"sbatch: error: QOSMaxWallDurationPerJobLimit\n{FAILED}{POLICY}"
    assert "QOSMaxWallDurationPerJobLimit" in run(code=1)
    site.queue.clear()
    site.refusal = FAILED + POLICY
    assert "SLURM refused nbnn-extract" in run(code=1)


@pytest.mark.parametrize(("accepted", "polls"), [(False, 1), (True, 5), (True, 0)])
def test_a_busy_controller_is_asked_again_and_no_job_is_submitted_twice(run, site, accepted, polls):
    site.timeouts, site.polls_to_start, site.silent_polls = {2: accepted, 3: accepted}, polls, 3
    assert "controller is busy" in run()
    assert len(site.accepted) == STAGES_OF_ONE_RUN


def test_a_controller_that_stays_busy_ends_the_command_and_the_next_goes_on(run, site):
    site.timeouts = dict.fromkeys(range(2, 1000), False)
    assert "Run the same command again" in run(code=1)
    site.timeouts = {}
    run()
    assert len(site.accepted) == STAGES_OF_ONE_RUN


@pytest.mark.parametrize("reason", ["PartitionTimeLimit", "QOSMaxCpuPerJobLimit", "AssocMaxMemPerNode"])
def test_jobs_that_will_never_start_are_named_until_they_are_cancelled(run, site, reason):
    site.reason, site.polls_to_start = reason, float("inf")
    for config in ("", "slurm.minutes = 30"):
        assert f"for the reason {reason}. Run `scancel 1`" in run(config, code=1)
    assert site.calls == 1
    site.queue, site.reason, site.polls_to_start = [], "Priority", 1
    run("slurm.minutes = 30")


def test_a_reason_that_will_pass_is_reported_once_per_array(run, site):
    site.reason, site.polls_to_start = "QOSMaxJobsPerUserLimit", 5
    assert run().count(site.reason) == len({job["job-name"] for job in site.accepted})


def test_a_receipt_that_nfs_shows_only_after_a_listing_is_found_at_once(run, site, monkeypatch):
    listed, receipt, glob = set(), tasks.Task.receipt, Path.glob
    monkeypatch.setattr(Path, "glob", lambda *both: listed.update(glob(*both)) or glob(*both))
    monkeypatch.setattr(
        tasks.Task, "receipt", lambda task: receipt(task) if task.receipt_path in listed else {}
    )
    run()
    assert site.now < 60


def test_only_the_jobs_that_can_use_a_gpu_get_one(run, site, tmp_path):
    write_checkpoint(tmp_path / "tiny")
    network = 'extract.descriptors = ["dinov2"]\nextract.deep_model = "tiny"\n'
    network += 'slurm.gpus = 1\nslurm.setup = "true"\n'
    assert "which no method would use" in run(network, code=1)
    run(network + 'extract.deep_precision = "float32"')
    assert {job["job-name"].split("-")[1] for job in site.accepted if "gpus-per-node" in job} == {"extract"}


@pytest.mark.parametrize("executor", ["local", "slurm"])
def test_an_experiment_keeps_the_index_that_another_still_needs(run, monkeypatch, executor):
    """The second runs from start to end when the first has built its index, which they share."""
    release, between = tasks.release_indexes, []

    def release_then_run_another(done):
        release(done)
        if not between and any(task.stage == "index" for task in done):
            between.append(True)
            run(name="second", executor=executor)

    for module in (tasks, slurm):
        monkeypatch.setattr(module, "release_indexes", release_then_run_another)
    run('method = [{ name = "learned", classifier = "learned" }]', executor=executor)
    assert between and len(scores()) == 1
    assert not list(Path("out").glob("work/index/*.h5"))
