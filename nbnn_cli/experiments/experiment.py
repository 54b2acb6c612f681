"""The entry point of `nbnn experiment`: read a config, run its tasks, and write its tables."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from nbnn_cli.core.errors import counted, listed
from nbnn_cli.experiments.config import check_runs, read_config
from nbnn_cli.experiments.overrides import miniature, with_backend, with_runs
from nbnn_cli.experiments.photo_sets import PhotoSet
from nbnn_cli.experiments.plan import PlannedCase, Planner
from nbnn_cli.experiments.plot import plot
from nbnn_cli.experiments.settings import STAGES
from nbnn_cli.experiments.steps import write_json
from nbnn_cli.experiments.summary import summary
from nbnn_cli.experiments.tables import latex, markdown, write_runs_csv, write_table_csv
from nbnn_cli.experiments.tasks import Task, pending, release_indexes, reserve_indexes, run_here, upstream
from nbnn_cli.inputs.folders import without_extension
from nbnn_cli.reports.text import table
from nbnn_cli.runtime.file_kinds import CSV, JSON, TEXT
from nbnn_cli.runtime.output_record import make_output_folder
from nbnn_cli.runtime.outputs import check_outputs, write_text
from nbnn_cli.runtime.progress import log

_ENDINGS = (".md", ".tex", ".svg", ".csv", "-runs.csv", ".json")
"""The result files, as the endings that follow the config's name."""


def run_experiment(
    config: Path,
    data: Path,
    out: Path,
    *,
    runs: int | None = None,
    backend: str | None = None,
    quick: bool = False,
    dry_run: bool = False,
    keep: bool = False,
    executor: str = "local",
    cache: Path | None = None,
    jobs: int | None = None,
) -> str:
    """Run an experiment, and write its tables, plot and JSON under `out`.

    Returns the tables as Markdown, or with `dry_run` the list of tasks that would run.
    """
    experiment = read_config(config, data)
    cases = list(experiment.cases)
    if quick:
        cases, out = [miniature(case) for case in cases], out / "quick"
    if runs is not None:
        check_runs(config, runs * len(cases))
        cases = [with_runs(case, runs) for case in cases]
    if backend is not None:
        cases = [with_backend(case, backend) for case in cases]
    outputs = {ending: out / f"{experiment.name}{ending}" for ending in _ENDINGS}

    work = out.resolve() / "work"
    planned = Planner(tuple(cases), data.absolute(), work, cache).plan()
    inputs = {data / name for case in cases for name in (case.general.source, case.split_file) if name}
    inputs |= {config, *(file for each in planned for file in each.photos.annotation_files)}
    kinds = {".csv": CSV, ".json": JSON}
    check_outputs([(path, kinds.get(path.suffix, TEXT)) for path in outputs.values()], inputs)
    _warn_of_other_photos(planned)
    # The splits come first, so that a class with too few photos stops the run before the slow stages.
    targets = [run.split for each in planned for run in each.runs]
    targets += [task for each in planned for run in each.runs for task in (*run.results, *run.drawn_from)]
    everything = upstream(targets)
    if dry_run:
        return _plan_text(everything, pending(targets))
    make_output_folder(work)  # Marked as an output, so that its links are never taken for more photos.
    reserve_indexes(everything)  # Before `pending`, or another experiment could delete one in between.
    tasks = pending(targets)
    if not keep:
        release_indexes(set(everything).difference(tasks))
    log.info(f"{len(tasks):,} of {counted(len(everything), 'stage')} to run.")
    if executor == "slurm":
        from nbnn_cli.experiments.slurm import run_on_slurm

        run_on_slurm(tasks, experiment.resources, work / "logs", keep)
    else:
        run_here(tasks, jobs, keep)

    result = summary(experiment, planned, quick)
    write_json(outputs[".json"], result)
    write_table_csv(outputs[".csv"], result)
    write_runs_csv(outputs["-runs.csv"], result)
    write_text(outputs[".tex"], latex(result))
    write_text(outputs[".svg"], plot(result))
    write_text(outputs[".md"], text := markdown(result))
    _draw(planned, out / f"{experiment.name}-drawn")
    log.info(f"Written to {outputs['.md']}, and beside it as {', '.join(_ENDINGS[1:])}.")
    return text


def _warn_of_other_photos(planned: Sequence[PlannedCase]) -> None:
    """Warn if a features file has other photos, labels or parts than the rest of its data set's methods.

    Those methods would then be tested on different photos.
    """
    sets: defaultdict[str, dict[Path, PhotoSet]] = defaultdict(dict)
    for each in planned:
        sets[each.case.data].setdefault(each.photos.sources[0], each.photos)
    described = {each.photos.sources[0] for each in planned if each.case.general.features}
    for (first, ours), *others in (each.items() for each in sets.values()):
        for second, theirs in others:
            held = [
                {(without_extension(path), *given) for path, given in each.given.items()}
                for each in (ours, theirs)
            ]
            if described & {first, second} and (odd := sorted({name for name, *_ in held[0] ^ held[1]})):
                log.warning(
                    f"{first} and {second} may be tested on different photos. They differ in the name, label "
                    f"or part of {counted(len(odd), 'photo')}: {listed(odd, 3)}. A split.file gives both the "
                    "same parts."
                )


def _plan_text(everything: Sequence[Task], tasks: Sequence[Task]) -> str:
    """The output of --dry-run: a line per unfinished task, and a table of counts per stage."""
    total, left = (Counter(task.stage for task in some) for some in (everything, tasks))
    counts = [(stage, total[stage], left[stage]) for stage in STAGES if total[stage]]
    lines = [f"{task.stage}/{task.output.name}  {task.label}\n" for task in tasks]
    return "".join(lines) + "\n" * bool(lines) + table([("Stage", "Calls", "To run"), *counts]) + "\n"


def _draw(planned: Sequence[PlannedCase], folder: Path) -> None:
    """Draw the detected boxes of the runs whose config sets `draw`."""
    for each in planned:
        for run in (run for run in each.runs if run.drawn_from):
            from nbnn_cli.reports.drawing_files import draw_detections

            detections, distances = (task.output for task in run.drawn_from)
            name = re.sub(r"\W+", "-", f"{each.case} seed {run.seed}").strip("-")
            draw_detections(detections, distances, folder / name, plain=True, photos=each.photos.album.folder)
