from pathlib import Path

import pytest

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.presets import Preset
from nbnn_cli.experiments.config import read_config
from nbnn_cli.experiments.overrides import with_runs

BASE = 'photos = "photos"\nsplit.train = 4\n'
CONFIGS = Path(__file__).parents[2] / "configs"


@pytest.fixture
def read(tmp_path):
    def from_text(text, encoding="utf-8"):
        (tmp_path / "study.toml").write_bytes(text.encode(encoding))
        return read_config(tmp_path / "study.toml")

    return from_text


def test_later_layers_override_earlier_ones(read):
    cases = read(
        BASE
        + """
        extract = { step = 4, max_side = 100 }
        runs = 3
        data = [{ name = "a" }, { name = "b", extract.step = 5, seeds = [7] }]
        method = [{ name = "x" }, { name = "y", extract.step = 6, only = ["b"] }]
        """
    ).cases
    assert [(str(case), case.extract.step, case.general.seeds) for case in cases] == [
        ("a, x", 4, (0, 1, 2)),
        ("b, x", 5, (7,)),
        ("b, y", 6, (7,)),
    ]
    assert {case.extract.max_side for case in cases} == {100}
    assert [with_runs(case, 2).general.seeds for case in cases[:2]] == [(0, 1), (7, 8)]


def test_a_preset_replaces_earlier_settings_but_not_objects_or_backend(read):
    boxed, whole = read(
        BASE
        + """
        annotations = "masks"
        extract.step = 3
        index = { objects = ["cat"], backend = "hnsw", regions = "7x7" }
        method = [
            { name = "boxed", preset = "best", extract.max_side = 99 },
            { name = "whole", preset = "best", extract.max_side = 99, whole_image = true },
        ]
        """
    ).cases
    assert Preset(boxed.extract, boxed.index) == Preset.named(
        "best", objects=("cat",), backend="hnsw", max_side=99
    )
    assert (whole.extract, whole.index.objects) == (boxed.extract, ())


def test_lists_of_numbers_are_swept_unless_a_later_layer_overrides_them(read):
    cases = read(
        BASE
        + """
        index.position = [0, 0.5]
        extract.cell_sizes = [4, 8]
        variant = [{ name = "v" }]
        method = [{ name = "x", split.train = [2, 3] }, { name = "y", index.position = 1 }]
        """
    ).cases
    assert [(case.variant, case.split.train, case.index.position) for case in cases] == [
        ("v, split.train = 2, index.position = 0", 2, 0),
        ("v, split.train = 2, index.position = 0.5", 2, 0.5),
        ("v, split.train = 3, index.position = 0", 3, 0),
        ("v, split.train = 3, index.position = 0.5", 3, 0.5),
        ("v", 4, 1),
    ]
    assert {case.extract.cell_sizes for case in cases} == {(4, 8)}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_notepad_encodings(read, encoding):
    assert read((BASE + 'title = "Café"\n').replace("\n", "\r\n"), encoding).title == "Café"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extract.stepp = 4", "no key 'extract.stepp'. Did you mean 'step'?"),
        ("step = 4", "Did you mean 'extract.step'?"),
        ("learn.seed = 4", "Set `seeds` or `runs`"),
        ('extract.step = "4"', "extract.step must be a whole number, not '4'"),
        ("extract.step = true", "must be a whole number"),
        ("index.position = nan", "must be a number"),
        ("extract = 4", "extract must be a table"),
        ('extract.descriptors = "sift"', "Did you mean ['sift']?"),
        ('extract.descriptors = ["sfit"]', "Did you mean 'sift'?"),
        ("seeds = [0.5]", "Each item of seeds"),
        ("seeds = [1, 1]", "repeated"),
        ("runs = 0", "at least one run"),
        ("runs = 2\nseeds = [1]", "not both"),
        ('preset = "bset"', "Did you mean 'best'?"),
        ('index.objects = ["cat"]', "needs `annotations`"),
        ("draw = true", "needs boxes"),
        ('[method]\nname = "a"', "Write [[method]]"),
        ('[[method]]\nclassifier = "plain"', "[[method]] number 1: It has no name"),
        ('[[method]]\nname = "a"\nlearn.method = "papre"', "a: There is no method 'papre'"),
        ('method = [{ name = "a" }, { name = "a" }]', "used twice"),
        ('data = [{ name = "cats" }]\nmethod = [{ name = "a", only = ["cat"] }]', "Did you mean 'cats'?"),
        ('method = [{ name = "exact" }, { name = "b", compare_with = "exakt" }]', "Did you mean 'exact'?"),
        ("slurm.learn.shards = 2", "`shards` belongs under"),
        ("slurm.gpus = 1", "a GPU, which no method would use"),
        ('slurm.extract.options.gres = "gpu:1"', "a GPU, which no method would use"),
        ("slurm.learn.gpus = 1", "only extract can use"),
        ("slurm.setup = 1", "must be a list"),
        ("slurm.index.cpu = 2", "Did you mean 'cpus'?"),
        ('slurm.wckey = "a"', "go under [slurm.options]"),
        ('slurm.partition = "a\\nrm -r x"', "has a line break"),
        ('slurm.index.options.comment = "a\\rb"', "has a line break"),
        ('slurm.options."a\\nb" = 1', "a long option of sbatch"),
        ("slurm.options.nodelist = [1]", "must be text"),
        ('slurm.options.job_name = "a"', "needs --job-name for itself"),
        ("slurm.options.time = 5", "set minutes"),
        ("slurm.index.shards = 1_000_000_000", "past the limit"),
        ("index.position = []", "at least one value"),
        ("index.position = [1, 1.0]", "each once"),
        ('index.position = [1, "2"]', "Each value of index.position must be a number"),
        ("extract.step = [8, 0]", "step must be"),
        ('index.regions = ["1x1", "2x2"]', "give each a [[variant]]"),
        ("runs = [2, 3]", "runs must be a whole number"),
        ("slurm.cpus = [2, 3]", "slurm.cpus must be a whole number"),
        ('method = [{ name = "a", split.train = [0.5, 1] }]', "mixes fractions with numbers"),
        ('features = "f.h5"', "`photos` has no effect with `features`"),
        (
            'data = [{ name = "a", features = "f.h5" }]\nmethod = [{ name = "b", extract.step = 4 }]',
            "no effect",
        ),
        pytest.param(
            "".join(
                f"{key} = {[*range(2, 2000)]}\n" for key in ("extract.step", "index.position", "learn.folds")
            ),
            "more runs than the limit",
            id="billions of swept values",
        ),
        ("runs = 1_000_000_000_000", "more runs than the limit"),
        pytest.param("title = " + "[" * 2000 + "]" * 2000, "nested deeper", id="lists"),
        pytest.param("title = " + "[" * 100 + "]" * 100, "nested deeper", id="fewer lists"),
        pytest.param("title = " + "{a = " * 2000 + "1" + "}" * 2000, "nested deeper", id="tables"),
        pytest.param("title" + ".a . 'b'" * 50_000 + " = 1", "nested deeper", id="dotted key"),
        pytest.param("runs = " + "9" * 5000, "not valid TOML", id="digits"),
        ('title = "C:\\Users"', "not valid TOML"),
    ],
)
def test_mistakes_name_the_file_and_the_way_out(read, text, message):
    with pytest.raises(NbnnError) as raised:
        read(BASE + text)
    assert message in str(raised.value)
    assert "study.toml" in str(raised.value)
    assert type(raised.value) is NbnnError  # Bad input, not wrong usage.


@pytest.mark.parametrize("path", sorted(CONFIGS.glob("*.toml")), ids=lambda path: path.stem)
def test_our_configs_start_at_seed_zero(path):
    assert {case.general.seeds[0] for case in read_config(path).cases} == {0}


@pytest.mark.parametrize(
    ("config", "source", "shared"),
    [("table2", "table1", 3), ("table5", "table1", 2), ("figures", "detection", 1)],
)
def test_configs_that_show_anothers_runs_have_its_settings(config, source, shared):
    ours, theirs = (
        {
            (
                case.method,
                case.general.annotations,
                case.select,
                case.extract,
                case.split,
                case.index,
                case.learn,
            )
            for case in read_config(CONFIGS / f"{name}.toml").cases
        }
        for name in (config, source)
    )
    assert len(ours & theirs) == shared
