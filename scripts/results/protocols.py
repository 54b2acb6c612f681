"""How each figure was measured, from the settings in its JSON, beside what the paper says of its own."""

from collections import defaultdict
from collections.abc import Sequence

from nbnn_cli.core.errors import counted
from nbnn_cli.experiments.settings import BASELINES
from nbnn_cli.experiments.tables import literal, markdown_table
from scripts.results.runs import Json

_HEADER = ["Figures", "Photos", "Train + tune", "Test", "Descriptors", "Search", "Runs"]
_UNSTATED = "not stated"


def protocol_table(cases: Sequence[Json], papers: Sequence[tuple[str, Json]]) -> str:
    """A line for each of the paper's protocols, and one for each set of our figures that were made alike."""
    lines = [
        [
            f"Paper: {name}",
            "the published set",
            paper["split"],
            paper["test"],
            "; ".join(filter(None, (paper.get("size"), f"sampling {_UNSTATED}"))),
            "multi-probe LSH, recall 0.8",
            paper.get("runs", _UNSTATED),
        ]
        for name, paper in papers
    ]
    alike = defaultdict(list)
    for case in cases:
        alike[case["data"], _photos(case), *_sizes(case), _descriptors(case), len(case["runs"])].append(case)
    for (data, *described, runs), members in alike.items():
        variants, methods = (dict.fromkeys(case[key] for case in members) for key in ("variant", "method"))
        named = variants if len(variants) < len({case["variant"] for case in cases}) else ()
        name = ": ".join(
            filter(None, (", ".join(filter(None, (data, " · ".join(named)))), " · ".join(methods)))
        )
        search = " or ".join(dict.fromkeys(filter(None, map(_search, members))))
        lines.append([literal(cell) for cell in (name, *described, search, str(runs))])
    return markdown_table(_HEADER, lines)


def _photos(case: Json) -> str:
    sizes = case["class_sizes"].values()
    each = f"{min(sizes)}" if min(sizes) == max(sizes) else f"{min(sizes)} to {max(sizes)}"
    return f"{counted(len(sizes), 'class', 'classes')} of {each}"


def _sizes(case: Json) -> tuple[str, str]:
    split = case["settings"]["split"]
    train = f"{split['train']:g}" + (f" + {split['tune']:g}" if split["tune"] else "")
    return train, "the rest" if split["test"] is None else f"{split['test']:g}"


def _descriptors(case: Json) -> str:
    extract, index = case["settings"]["extract"], case["settings"]["index"]
    names = index["descriptors"] or extract["descriptors"]
    parts = [", ".join(names), f"{extract['max_side']} px"]
    if set(names) != {"dinov2"}:
        grid = f"step {extract['step']}, cells of {', '.join(map(str, extract['cell_sizes']))}"
        parts.append(f"dense, {grid}" if extract["sampling"] == "dense" else "keypoints")
    if extract["root_sift"] and any("sift" in name for name in names):
        parts.append("RootSIFT")
    return "; ".join(parts)


def _search(case: Json) -> str:
    if case["settings"]["classifier"] in BASELINES:
        return ""
    index = case["settings"]["index"]
    parts = [
        index["backend"] + ("" if index["backend"] == "exact" else f", recall {index['recall']:g}"),
        f"regions {index['regions']}" if index["regions"] not in ("1x1", *case["variant"].split()) else "",
        f"position {index['position']:g}" if index["position"] else "",
        f"local {index['local']}" if index["local"] else "",
        "class means" if index.get("class_means") else "",
    ]
    return ", ".join(filter(None, parts))
