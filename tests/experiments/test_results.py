import json
import re

import pytest

from scripts.results.__main__ import main
from tests.photos import write_classes

CONFIG = """
split = { train = 2, tune = 2, test = 3 }
extract.step = 11
data = [{ name = "Caltech-5", photos = "photos" }]

[[method]]
name = "Optimal NBNN"
protocol = "paper"
learn.method = "paper"
extract.descriptors = ["color-histogram"]

[[method]]
name = "Best"
runs = 2
"""
README = "Before\n<!-- results -->\nold\n<!-- /results -->\nAfter\n"


@pytest.fixture(scope="module")
def out(tmp_path_factory, nbnn):
    folder = tmp_path_factory.mktemp("results")
    write_classes(folder / "photos")
    (folder / "table1.toml").write_text(CONFIG)
    for options in ((), ("--quick",)):
        nbnn("experiment", folder / "table1.toml", "--data", folder, "--out", folder / "out", *options)
    return folder / "out"


def write(out, folder):
    main([str(out), "--page", str(folder / "results.md"), "--readme", str(folder / "README.md")])
    return [re.sub(" +", " ", (folder / name).read_text()) for name in ("results.md", "README.md")]


def test_the_page_and_the_readme_show_the_runs_beside_the_paper(out, tmp_path):
    (tmp_path / "README.md").write_text(README)
    page, readme = write(out, tmp_path)
    case = json.loads((out / "table1.json").read_text())["cases"][0]
    ours = f"{100 * case['summary']['accuracy']['mean']:.1f}"
    assert f"| 89.77 ± 2.31 | |\n| | ours | | | | {ours} | 100.0 ± 0.0 |" in page
    assert "| Caltech-5: Best | 3 classes of 8 | 2 + 2 | 3 | sift; 320 px; dense, step 11" in page
    assert "Not run yet: `make table3`." in page
    assert readme.startswith("Before\n<!-- results -->\n| Accuracy")
    assert readme.endswith(f"| 4 | 89.77 | {ours} | 100.0 |\n<!-- /results -->\nAfter\n")
    assert write(out, tmp_path) == [page, readme]


@pytest.mark.parametrize(
    ("folder", "readme", "message"),
    [("quick", README, "miniature"), ("absent", README, "no results"), ("", "No markers", "lacks the lines")],
)
def test_the_docs_are_not_overwritten_by_mistake(out, tmp_path, folder, readme, message):
    (tmp_path / "README.md").write_text(readme)
    with pytest.raises(SystemExit, match=message):
        write(out / folder, tmp_path)
    assert (tmp_path / "README.md").read_text() == readme
    assert not (tmp_path / "results.md").exists()
