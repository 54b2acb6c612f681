"""What the manual shows is run."""

import re
import subprocess
import sys
import types
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from nbnn_cli import Model
from nbnn_cli.features.registry import DESCRIBERS
from nbnn_cli.heads.registry import HEADS
from scripts import command_reference
from tests.manual import ROOT, blocks, commands, my_network, write_examples
from tests.photos import save, texture, write_classes

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
GUIDES = re.findall(r"\((docs/\w+\.md)\)", PAGES[0].read_text().split("| Guides |")[1].split("Background")[0])
PRINTED = r"0001\.jpg dots 0\.|^1\.0$"
"""What a Python example prints if it works: the right label, or a perfect accuracy."""


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"(?s)```.*?```", "", page.read_text()), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", ["README.md", *GUIDES, "docs/limits.md"])
def test_the_examples_run(page, nbnn, tmp_path, scratch, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NBNN_DATA", raising=False)
    monkeypatch.setenv("NBNN_CACHE", str(scratch / "manual"))  # The pages share their photos.
    write_examples(tmp_path)
    assert blocks(page)
    for language, text in blocks(page):
        if language == "toml":
            Path(text.split()[1]).write_text(text)
        elif language == "python":
            exec(text, {"my_network": my_network})
            assert "print(" not in text or re.search(PRINTED, capsys.readouterr().out, re.MULTILINE)
        else:
            for words in commands(text):
                nbnn(*words)


@pytest.mark.parametrize("page", GUIDES)
def test_a_guide_says_how_to_install_and_has_no_example_that_is_not_run(page):
    text = (ROOT / page).read_text()
    assert "README.md#install" in text[:800]
    assert not re.search(r"^nbnn [a-z]+ .*( -|\.h5)", re.sub(r"(?s)```sh\n.*?```", "", text), re.MULTILINE)


def test_the_example_descriptor_works_once_it_is_registered(nbnn, tmp_path, monkeypatch):
    [_, (_, source)] = blocks("docs/architecture.md")
    module = types.ModuleType("brightness")
    exec(source, vars(module))
    monkeypatch.setitem(sys.modules, "brightness", module)
    monkeypatch.setitem(DESCRIBERS, "brightness", "brightness:Brightness")
    photos, model = write_classes(tmp_path / "photos", 3), tmp_path / "model.h5"
    nbnn("train", photos, "--descriptor", "sift", "--descriptor", "brightness", "-o", model)
    assert "sift, brightness" in nbnn("info", model).stdout
    assert "9 of 9" in nbnn("predict", model, photos, "--labels", "folders").stdout


@mock.patch.dict(HEADS, {"means": "means:NearestMean", **HEADS}, clear=True)  # This restores their order too.
def test_the_example_head_works_once_it_is_registered(nbnn, tmp_path, monkeypatch):
    [(_, source), _] = blocks("docs/architecture.md")
    module = types.ModuleType("means")
    monkeypatch.setitem(sys.modules, "means", module)
    exec(source, vars(module))
    monkeypatch.chdir(tmp_path)
    for number in range(8):
        pixels = texture("dots", np.random.default_rng(number))
        save(
            Path(f"photos/{'red' if number % 2 else 'blue'}/{number}.png"),
            pixels * np.uint8([number % 2, 0, 1 - number % 2]),
        )
    assert (
        "Learner: nearest mean."
        in nbnn("train", "photos", "--descriptor", "global-color-histogram", "-o", "m.h5").stdout
    )
    nbnn("update", "m.h5", "--remove", "red/1.png", "-o", "m.h5")
    assert (
        "100.0%" in nbnn("predict", "m.h5", "photos", "--labels", "folders", "--report", "report.html").stdout
    )
    assert [match.label for match in Model("m.h5").explain("photos/red/1.png").matches] == ["red", "blue"]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        assert not anchor or anchor in anchors(file), f"{target}#{anchor}"


def test_the_readme_lists_every_page_and_every_picture_is_shown():
    table = PAGES[0].read_text().split("| Guides |")[1]
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in table] == []
    text = "".join(page.read_text() for page in PAGES)
    assert [
        file.name for file in (ROOT / "docs/images").iterdir() if f"images/{file.name})" not in text
    ] == []


def test_references_to_the_manual_in_other_files_lead_somewhere():
    folders = ("nbnn_cli", "scripts", "tests", "configs", "examples", "make")
    files = [*ROOT.glob("*"), *(file for folder in folders for file in (ROOT / folder).rglob("*"))]
    kinds = {"", ".py", ".toml", ".mk", ".sh", ".md", ".yml", ".html", ".js", ".jinja", ".c", ".h"}
    references = {
        found
        for file in files
        if file.is_file() and file.suffix in kinds
        for found in re.findall(r"\b(docs/[\w/-]+\.\w+)#?([\w-]*)", file.read_text("utf-8", "ignore"))
    }
    assert references
    for name, anchor in references:
        assert (ROOT / name).exists(), name
        assert not anchor or anchor in anchors(ROOT / name), f"{name}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_named_options_exist(page):
    parameters = (each for context in command_reference.contexts() for each in context.command.params)
    flags = {flag for each in parameters for flag in each.opts + each.secondary_opts} | {"--help"}
    spans = re.findall(r"`((?:--|nbnn )[^`\n]*)`", page.read_text())
    assert {flag for span in spans for flag in re.findall(r"--[a-z-]+", span)} - flags == set()


def test_the_command_reference_is_current():
    assert command_reference.PAGE.read_text().split() == command_reference.page().split(), "Run `make docs`."


@pytest.mark.parametrize(
    "context", list(command_reference.contexts()), ids=lambda context: context.command_path
)
def test_every_command_has_an_example(context):
    assert re.search(rf"Examples?:\n\s+{context.command_path}\s", context.get_help())


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "nbnn_cli", "--help"]
    imported = set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())
    assert "click" in imported
    assert not imported & {"numpy", "h5py", "cv2", "scipy", "tqdm", "PIL"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_named_source_files_exist(page):
    named = re.findall(r"`(\w+/[\w/]+\.py)`", page.read_text())
    assert [
        name for name in named if not ((ROOT / name).exists() or (ROOT / "nbnn_cli" / name).exists())
    ] == []
