"""The pages that hold published figures: docs/measurements.md as a whole, and marked blocks in the README."""

import re
from collections import defaultdict
from pathlib import Path

import jinja2

from scripts.bench.results import Section
from scripts.results import accuracy, headlines, studies
from scripts.results.runs import PAPER_TABLES, PUBLISHED, ROOT, Json, Runs, table
from scripts.results.tables import Tables

PAGE = "docs/measurements.md"
_BLOCK = re.compile(r"(<!-- results:(headlines|paper) -->\n).*?(<!-- /results -->)", re.DOTALL)
_BLOCKS = {"headlines": headlines.headlines, "paper": headlines.against_paper}


def pages(runs: Runs, root: Path = ROOT) -> dict[Path, str]:
    """What each page should hold, given these runs."""
    readme = (root / "README.md").read_text("utf-8")
    return {
        root / PAGE: measurements_page(runs),
        root / "README.md": _BLOCK.sub(
            lambda found: f"{found[1]}{_BLOCKS[found[2]](runs)}\n{found[3]}", readme
        ),
    }


def measurements_page(runs: Runs) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), undefined=jinja2.StrictUndefined
    )
    text = environment.get_template("page.md.jinja").render(
        runs=runs,
        run=runs.files,
        tables=Tables(runs),
        accuracy=accuracy,
        studies=studies,
        bench=lambda name: _section(runs.files[f"bench-{name}"]) if f"bench-{name}" in runs.files else "",
        origins=_origins(runs),
        paper_tables=PAPER_TABLES,
    )
    return re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"


def _section(run: Json) -> str:
    return Section(run["note"], run["rows"], plot=run["plot"]).markdown("images/")


def _origins(runs: Runs) -> str:
    """A row for each group of runs that share their code and their machine."""
    groups = defaultdict(list)
    for name in PUBLISHED:
        if name not in runs.files:
            continue
        run, target = runs.files[name], name.removeprefix("bench-")
        command = "`make`" if target == name else "`make bench ONLY=`"
        machine = ", ".join(filter(None, (run["origin"]["machine"], run.get("setup"))))
        groups[command, _code(run["origin"]), machine].append(f"`{target}`")
    rows = ([command, ", ".join(targets), *made] for (command, *made), targets in groups.items())
    return table(["Command", "With", "Code", "Machine"], rows, 4)


def _code(origin: Json) -> str:
    version = origin["software"].removeprefix("nbnn ")
    commit = f", commit `{origin['commit']}`" if origin["commit"] else ""
    return version + commit + " with changes" * origin["modified"]
