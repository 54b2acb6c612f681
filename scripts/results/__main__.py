"""python -m scripts.results [OUT] [--page FILE]"""

import argparse
import shutil
from pathlib import Path

from nbnn_cli.runtime.atomic import overwrite_text
from scripts.results.pages import PAGE, measurements_page, pages
from scripts.results.runs import ROOT, Json, Runs
from scripts.results.saving import origin, write_run


def main(arguments: list[str] | None = None, root: Path = ROOT) -> None:
    parser = argparse.ArgumentParser(description=f"Write {PAGE} from the runs in results/.")
    parser.add_argument(
        "out", type=Path, nargs="?", help="a folder of new runs, which replace the stored ones"
    )
    parser.add_argument("--page", type=Path, help="write only the page, to this file, and store nothing")
    options = parser.parse_args(arguments)
    runs, new = Runs(root / "results"), Runs(options.out).files if options.out else {}
    if options.out and not new:
        raise SystemExit(f"Error: {options.out} holds no results. Run `make reproduce`, or set OUT.")
    for name, run in new.items():
        run["origin"] = run.get("origin") or _origin_of_experiment(run, runs.files.get(name, {}))
    runs.files |= new
    if options.page:
        print(f"Written to {overwrite_text(options.page, measurements_page(runs))}.")
        return
    for name, run in new.items():
        if problem := _unfit_to_publish(run):
            raise SystemExit(f"Error: {options.out / name}.json is {problem}. Delete it, or set another OUT.")
    texts = pages(runs, root)  # First, so that a run which lacks a figure changes no file.
    for name, run in new.items():
        write_run(root / "results" / f"{name}.json", run)
        if plot := run.get("plot"):
            shutil.copyfile(options.out / plot, root / "docs" / "images" / plot)
    for path, text in texts.items():
        overwrite_text(path, text)
    print(f"Written to {PAGE}, and to the tables in the README.")


def _unfit_to_publish(run: Json) -> str:
    if run.get("quick"):
        return "a miniature run, whose figures mean nothing"
    if run.get("options", {}).get("part", "report") != "report":
        return "a run on the tuning photos"
    return ""


def _origin_of_experiment(run: Json, stored: Json) -> Json:
    """`nbnn experiment` records only its code's digest. The commit is known if it has that same digest."""
    if {**run, "origin": stored.get("origin")} == stored:
        return stored["origin"]
    here = origin()
    known = here if here["code"] == run["code"] else {"commit": None, "modified": False}
    return known | {"software": run["software"], "code": run["code"], "machine": " and ".join(run["cpu"])}


if __name__ == "__main__":
    main()
