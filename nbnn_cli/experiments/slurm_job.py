"""The program that each SLURM job runs. Its arguments are a file of pickled tasks, and the job's index."""

import logging
import pickle
import sys
from pathlib import Path

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.experiments.code import code_digest
from nbnn_cli.runtime.progress import log


def perform(file: str, index: str) -> None:
    tasks, cpus = pickle.loads(Path(file).read_bytes())
    task = tasks[int(index)]
    if task.code != code_digest():
        raise NbnnError(
            f"{sys.executable} has another nbnn, or other versions of its libraries, than the command had. "
            "Give both the same versions, as `pip freeze` lists them."
        )
    log.info(f"Running {task}.")
    if not task.is_finished():
        task.perform(cpus)


if __name__ == "__main__":
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    try:
        perform(*sys.argv[1:])
    except NbnnError as error:
        raise SystemExit(f"Error: {error}") from None
