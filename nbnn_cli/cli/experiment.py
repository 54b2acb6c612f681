"""`nbnn experiment`: a config becomes stage calls, and then a table."""

from pathlib import Path
from typing import Any

import click

from nbnn_cli.cli.options import PATH, cache_option, jobs_option
from nbnn_cli.core.settings import require
from nbnn_cli.experiments.settings import EXECUTORS
from nbnn_cli.search.backends import AUTO, BACKENDS


@click.command()
@click.argument("config", type=PATH)
@click.option(
    "--data",
    type=PATH,
    metavar="DIR",
    envvar="NBNN_DATA",
    default=".",
    help="Where the config's paths start.  [default: $NBNN_DATA, else the current folder]",
)
@click.option(
    "--out",
    type=PATH,
    metavar="DIR",
    default="out",
    show_default=True,
    help="For the tables and the stages' files.",
)
@click.option("--runs", type=click.IntRange(min=1), metavar="N", help="Run every method with N seeds.")
@click.option(
    "--backend", type=click.Choice([AUTO, *BACKENDS]), help="Search with this, whatever the config says."
)
@click.option("--quick", is_flag=True, help="Run in miniature, under DIR/quick, to check that all works.")
@click.option("--dry-run", is_flag=True, help="Show what would run, and write nothing.")
@click.option("--keep", is_flag=True, help="Keep each index after its distances are done.")
@click.option(
    "--executor",
    type=click.Choice(EXECUTORS),
    default=EXECUTORS[0],
    show_default=True,
    help="Where stages run.",
)
@cache_option
@jobs_option
def experiment(config: Path, data: Path, out: Path, **options: Any) -> None:
    """Compare methods over several seeds, as a TOML file describes.

    Finished stages are reused, also those of other configs with the same --out.

    \b
    Example:
      nbnn experiment configs/table1.toml --data data/ --out out/
    """
    from nbnn_cli.experiments.experiment import run_experiment

    require(
        options["executor"] == "local" or options["jobs"] is None,
        "--jobs is for local runs. Under SLURM, set `cpus` in the config's [slurm] table.",
    )
    click.echo(run_experiment(config, data, out, **options), nl=False)
