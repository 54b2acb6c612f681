"""The pages that hold published figures: docs/results.md as a whole, and marked blocks in the others."""

import functools
import json
import re
import statistics
from collections.abc import Callable
from pathlib import Path

import jinja2

from nbnn_cli.runtime.atomic import overwrite_text
from scripts.bench.results import Section
from scripts.results import accuracy, headlines
from scripts.results.runs import ROOT, Json, Runs, spread
from scripts.results.tables import Tables

_WITH_BLOCKS = ("README.md", "docs/accuracy.md", "docs/performance.md", "docs/clusters.md")
_BLOCK = re.compile(r"(<!-- results:(\w+) -->\n).*?(<!-- /results -->)", re.DOTALL)


def results_page(runs: Runs) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), undefined=jinja2.StrictUndefined
    )
    text = environment.get_template("page.md.jinja").render(runs=runs, tables=Tables(runs), spread=spread)
    return re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"


def pages(root: Path = ROOT) -> dict[Path, str]:
    """What each page should hold, given the runs in results/."""
    runs = Runs(root / "results")
    bench = runs.files["bench"]
    usual = statistics.mode(each["machine"] for each in bench.values())
    blocks: dict[str, Callable[[], str]] = {
        "default": lambda: headlines.default_preset(runs),
        "paper": lambda: headlines.against_paper(runs),
        "leads": lambda: accuracy.leads(runs.files["accuracy"]),
        "deciders": lambda: accuracy.by_learner(runs.files["accuracy"]),
        "accuracy": lambda: accuracy.by_size(runs.files["accuracy"]),
        "machine": lambda: f"Measured on {usual}, unless a table names another machine.",
    }
    blocks |= {name: functools.partial(_section, each, usual) for name, each in bench.items()}
    texts = {root / name: (root / name).read_text("utf-8") for name in _WITH_BLOCKS}
    return {root / "docs/results.md": results_page(runs)} | {
        path: _BLOCK.sub(lambda found: f"{found[1]}{blocks[found[2]]()}\n{found[3]}", text)
        for path, text in texts.items()
    }


def publish(files: dict[str, Json], root: Path = ROOT) -> None:
    """Store these runs in results/, and write the pages."""
    for name, content in files.items():
        overwrite_text(root / "results" / f"{name}.json", json.dumps(content, ensure_ascii=False) + "\n")
    for path, text in pages(root).items():
        overwrite_text(path, text)


def _section(stored: Json, usual_machine: str) -> str:
    machine = "" if stored["machine"] == usual_machine else f" Measured on {stored['machine']}."
    return Section(stored["note"] + machine, stored["rows"], plot=stored["plot"]).markdown("images/")
