"""python -m scripts.results [OUT] [--page FILE]"""

import argparse
from pathlib import Path

from nbnn_cli.runtime.atomic import overwrite_text
from scripts.results.pages import publish, results_page
from scripts.results.runs import ROOT, Runs


def main(arguments: list[str] | None = None, root: Path = ROOT) -> None:
    parser = argparse.ArgumentParser(description="Write the published tables from the JSON in results/.")
    parser.add_argument(
        "out", type=Path, nargs="?", help="a folder of new runs, which replace those in results/"
    )
    parser.add_argument(
        "--page", type=Path, help="write only the results page, to this file, and store nothing"
    )
    options = parser.parse_args(arguments)
    published, folders = root / "results", [options.out] if options.out else []
    new = Runs(*folders)
    # Other experiments may share the folder.
    new.files = {name: each for name, each in new.files.items() if (published / f"{name}.json").exists()}
    if folders and not new.files:
        raise SystemExit(f"Error: {options.out} holds no results. Run `make reproduce`, or set OUT.")
    if options.page:
        print(f"Written to {overwrite_text(options.page, results_page(Runs(published, *folders)))}.")
        return
    if new.quick:
        raise SystemExit(f"Error: {options.out} holds miniature runs, which mean nothing. Set another OUT.")
    publish(new.files, root)
    print("Written to docs/results.md, and to the tables in the README and the other pages.")


if __name__ == "__main__":
    main()
