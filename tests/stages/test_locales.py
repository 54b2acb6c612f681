"""Names mean the same under an ASCII locale, as on some clusters' nodes."""

import os
import subprocess
import sys
from pathlib import Path

from tests.photos import write_classes


def test_a_list_with_accents_under_an_ascii_locale(run, rows):
    write_classes(Path("photos"), 2)
    folder = next(Path("photos").iterdir()).rename("photos/café")
    first, second = sorted(folder.iterdir())
    second.rename(folder / "\udce9.png")
    run("train photos --preset fast -o m.h5")
    Path("list.csv").write_text(f"path\n{first}\nphotos/café/%E9.png\n", "utf-8")

    def predict(options, utf8):
        locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": utf8, "PYTHONCOERCECLOCALE": "0"}
        command = [sys.executable, *f"-m nbnn_cli predict m.h5 list.csv {options}".split()]
        return subprocess.run(command, env=locale, capture_output=True, text=True, check=False).stderr

    predict("--csv out.csv", "0")
    found = [(row["path"], row["label"]) for row in rows(Path("out.csv"))]
    assert found == [("photos/café/%E9.png", "café"), (str(first), "café")]
    assert "Set PYTHONUTF8=1" in predict("--sort sorted", "0")
    predict("--sort sorted", "1")
    assert "café/%E9.png" in [row["copy"] for row in rows(Path("sorted/originals.csv"))]
