"""python -m scripts.results OUT --page docs/results.md --readme README.md"""

import argparse
import re
from pathlib import Path

import jinja2

from nbnn_cli.runtime.outputs import write_text
from scripts.results.runs import Runs
from scripts.results.tables import Tables

_MARKED = re.compile(r"(?<=<!-- results -->\n).*?(?=<!-- /results -->)", re.DOTALL)


def page(runs: Runs) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), undefined=jinja2.StrictUndefined
    )
    text = environment.get_template("page.md.jinja").render(runs=runs, tables=Tables(runs))
    return re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"


def with_headline(readme: str, runs: Runs) -> str:
    headline = Tables(runs).headline()
    return _MARKED.sub(lambda _: headline + "\n", readme) if headline else readme


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Write the results page from the experiments' JSON.")
    parser.add_argument("out", type=Path, help="the folder that `nbnn experiment` wrote to")
    parser.add_argument("--page", type=Path, required=True, help="the Markdown file to write")
    parser.add_argument("--readme", type=Path, help="a file whose table between the markers is replaced")
    options = parser.parse_args(arguments)
    runs = Runs(options.out)
    if not (runs.experiments or runs.skin):
        raise SystemExit(f"Error: {options.out} holds no results. Run `make reproduce`, or set OUT.")
    if options.readme:
        if runs.quick:
            raise SystemExit(
                f"Error: {options.out} holds miniature runs, which mean nothing. Set another OUT."
            )
        readme = options.readme.read_text("utf-8")
        if not _MARKED.search(readme):
            raise SystemExit(
                f"Error: {options.readme} lacks the lines <!-- results --> and <!-- /results -->."
            )
        write_text(options.readme, with_headline(readme, runs))
    print(f"Written to {write_text(options.page, page(runs))}.")


if __name__ == "__main__":
    main()
