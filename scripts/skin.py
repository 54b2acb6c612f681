"""Histogram Bayes on the Skin Segmentation data: do more features always help?

python -m scripts.skin Skin_NonSkin.txt [--out DIR]
"""

import json
import subprocess
import sys
from pathlib import Path

from scripts.results import studies
from scripts.results.saving import saved_run, study_parser

OPTIONS = "--columns B,G,R,label --train-first 0.9 --priors 1=0.4,2=0.6 --joint --bin-width 10 --smoothing 0"


def main() -> None:
    parser = study_parser(__doc__, data=False)
    parser.add_argument("table", type=Path, help="the data set's file")
    options = parser.parse_args()
    with saved_run("skin", options) as run:
        run["flags"] = OPTIONS
        for rule in ("prior", "first"):
            scores, report = (options.out / f"skin-{rule}.{ending}" for ending in ("json", "html"))
            command = [sys.executable, "-m", "nbnn_cli", "bayes", "subsets", options.table, *OPTIONS.split()]
            subprocess.run([*command, "--unseen", rule, "--json", scores, "--report", report], check=True)
            run[rule] = {
                ", ".join(each["features"]): {key: each[key] for key in ("min_class_accuracy", "unseen")}
                for each in json.loads(scores.read_bytes())["subsets"]
            }
    print(studies.skin(run))


if __name__ == "__main__":
    main()
