import json
import re

import numpy as np
import pytest


@pytest.fixture
def table(tmp_path):
    """Only `a` and `b` together tell the class."""
    rows = [f"{a},{b},{noise},{'=same' if a == b else '007'}" for a, b, noise in np.ndindex(2, 2, 3)]
    (tmp_path / "table.csv").write_text("\n".join(["a,b,<i>$x^$,kind", *rows * 10]))
    return tmp_path / "table.csv"


@pytest.fixture
def study(nbnn, tmp_path):
    def run(*arguments):
        result = nbnn("bayes", "subsets", *arguments, "--json", tmp_path / "study.json")
        return json.loads((tmp_path / "study.json").read_text()), result.stdout

    return run


@pytest.mark.parametrize(("rule", "all_three", "best"), [("first", 0.9162, "GR"), ("prior", 0.9982, "BGR")])
def test_the_skin_study(study, data, rule, all_three, best):
    options = (
        "--columns B,G,R,label --train-first 0.9 --priors 1=0.4,2=0.6 --joint --bin-width 10 --smoothing 0"
    )
    result, _ = study(data / "skin/Skin_NonSkin.txt", *options.split(), "--unseen", rule)
    subsets = {"".join(entry["features"]): entry for entry in result["subsets"]}
    rates = [subsets[name]["min_class_accuracy"] for name in ("R", "BR", "BGR")]
    assert rates == pytest.approx([0.8627, 0.9545, all_three], abs=5e-5)
    assert (subsets["BGR"]["unseen"], "".join(result["best"]["features"])) == (1612, best)


@pytest.mark.parametrize(
    ("split", "tested"), [([], 120), (["--train-first", 0.5], 60), (["--train-random", 0.75], 30)]
)
def test_the_study_finds_the_pair_and_scores_it_on_held_out_rows(study, table, split, tested):
    result, text = study(table, *split)
    best = result["best"]
    assert (best["features"], best["min_class_accuracy"], sum(best["support"])) == (["a", "b"], 1, tested)
    assert {"accuracy", "mean_class_accuracy", "per_class", "confusion", "seen_in_training"} <= set(best)
    assert (result["holdout"]["min_class_accuracy"], sum(result["holdout"]["support"])) == (1, tested)
    assert "Best: a, b, with MCCR 1.0000 on held-out data (95% interval 0." in text


def noise_table(path, seed, rows=40, columns=10):
    values = np.random.default_rng(seed).normal(size=(rows, columns))
    np.savetxt(path, np.c_[values, np.arange(rows) % 2], "%g", ",")
    return path


@pytest.mark.parametrize("split", [[], ["--train-first", 0.5]])
def test_noise_is_said_to_be_no_better_than_chance(study, tmp_path, split):
    options = "--no-header --max-size 2 --independent --bins 8 --blur 0 --smoothing 1 --unseen prior"
    runs = [study(noise_table(tmp_path / "t.csv", seed), *options.split(), *split) for seed in range(10)]
    best, held = ([run[key]["mean_class_accuracy"] for run, _ in runs] for key in ("best", "holdout"))
    assert np.mean(best) > 0.65 and np.mean(held) == pytest.approx(0.5, abs=0.08)
    assert sum("no subset does better than chance" in text and "Best:" not in text for _, text in runs) >= 9


@pytest.mark.parametrize("split", [[], ["--train-first", 0.5], ["--folds", 2]])
def test_two_rows_per_class_can_be_studied(study, saved, split):
    result, _ = study(saved("t.csv", "a,b,label\n1,1,x\n1,2,x\n8,1,y\n8,2,y\n"), *split)
    assert not result["holdout"]["beats_chance"]


def test_held_out_rows_have_no_part_in_the_choice(study, table):
    result, text = study(table, "--holdout", 0.25)
    assert (sum(result["best"]["support"]), sum(result["holdout"]["support"])) == (90, 30)
    assert "held-out data" in text


def test_the_report_has_all_plots_and_names_stay_text(study, table, tmp_path):
    study(table, "--features", "a,<i>$x^$", "--report", tmp_path / "study.html")
    page = (tmp_path / "study.html").read_text()
    assert page.count('src="data:image/png') == 7
    assert "&lt;i&gt;$x^$" in page and "<i>" not in page


@pytest.mark.parametrize("rows", ["b,a\n1,1\n0,1\n5,5\n", "1 1\n1 0\n5 5\n"])
def test_fit_and_predict(nbnn, table, tmp_path, rows):
    nbnn("bayes", "fit", table, "--features", "a,b", "-o", tmp_path / "model.h5")
    (tmp_path / "new.txt").write_text(rows)
    nbnn("bayes", "predict", tmp_path / "model.h5", tmp_path / "new.txt", "-o", tmp_path / "out.csv")
    expected = "row,label,probability,unseen\n1,'=same,1.0,0\n2,007,1.0,0\n3,007,0.5,1\n"
    assert (tmp_path / "out.csv").read_text() == expected


@pytest.mark.parametrize(("options", "accuracy"), [([], "1.0000"), (["--independent"], "0.5000")])
def test_labelled_rows_are_scored(nbnn, table, tmp_path, options, accuracy):
    nbnn("bayes", "fit", table, *options, "-o", tmp_path / "model.h5")
    assert f"accuracy {accuracy}" in nbnn("bayes", "predict", tmp_path / "model.h5", table).stdout


@pytest.mark.parametrize(
    ("options", "code", "cause"),
    [
        (["--priors", "007=1"], 1, "leaves out =same"),
        (["--label", "knid"], 1, "Did you mean 'kind'"),
        (["--columns", "a,b"], 1, "has 4 columns"),
        (["--bin-width", 1e-300], 1, "too large for bins"),
        (["--bins", 4, "--bin-width", 1], 2, "not both"),
        (["--folds", 3, "--train-first", 0.5], 2, "only one of"),
    ],
)
def test_bad_options_are_explained(nbnn, table, options, code, cause):
    assert cause in nbnn("bayes", "subsets", table, *options, code=code).stderr


def test_fit_warns_when_the_cells_are_too_sparse(nbnn, table, tmp_path):
    assert "Warning" not in nbnn("bayes", "fit", table, "-o", tmp_path / "model.h5").stderr
    table.write_text("1,x\n1,y\n2,x\n3,y\n")
    assert (
        "About 50% of new rows"
        in nbnn("bayes", "fit", table, "--joint", "--bin-width", 1, "-o", tmp_path / "model.h5").stderr
    )


def test_a_class_of_one_row_cannot_be_studied(nbnn, table):
    table.write_text(table.read_text() + "\n0,0,0,rare")
    assert "too few rows of class 'rare'" in nbnn("bayes", "subsets", table, code=1).stderr


def test_the_table_is_never_overwritten(nbnn, table):
    assert "both an input and an output" in nbnn("bayes", "fit", table, "-o", table, code=1).stderr


def test_labels_that_mark_a_gap_or_a_total_are_named(nbnn, saved, tmp_path):
    table = saved(
        "t.csv", "x,label\n1,none\n2,none\n5,average\n6,average\n3,N/A\n4,?\n21,Grand Total\n3.5,Mean\n"
    )
    said = nbnn("bayes", "fit", table, "-o", tmp_path / "model.h5").stderr
    assert re.findall(r"'(.*?)' \(", said) == ["Grand Total", "Mean"] and "left out 2 rows" in said


@pytest.mark.parametrize("header", ["a,b,Kind", "A,B,KIND", "a,b,class"])
def test_predict_finds_columns_in_any_case(nbnn, table, saved, tmp_path, header):
    nbnn("bayes", "fit", table, "--features", "a,b", "-o", tmp_path / "model.h5")
    new = saved("new.csv", f"{header}\n0,1,007\n1,1,007\n")
    assert "2 labelled rows: accuracy 0.5000" in nbnn("bayes", "predict", tmp_path / "model.h5", new).stdout


def test_predict_says_why_it_gives_no_scores(nbnn, table, saved, tmp_path):
    nbnn("bayes", "fit", table, "--features", "a,b", "-o", tmp_path / "model.h5")
    said = nbnn("bayes", "predict", tmp_path / "model.h5", saved("new.csv", "a,b,truth\n0,1,007\n")).stderr
    assert "no column 'kind'. To score against truth, give --label" in said


@pytest.fixture
def predicted(nbnn, saved, tmp_path):
    """Fits one table and predicts another. Returns the labels, and what was said."""

    def run(known, new, *options, code=0):
        nbnn("bayes", "fit", saved("known.csv", known), *options, "-o", tmp_path / "m.h5")
        result = nbnn(
            "bayes", "predict", tmp_path / "m.h5", saved("new.csv", new), "-o", tmp_path / "l.csv", code=code
        )
        lines = [] if code else (tmp_path / "l.csv").read_text().splitlines()[1:]
        return [line.split(",")[1] for line in lines], result.output

    return run


MIXED = "size,colour,label\n" + "1.5,red,1\n8.5,green,2\n" * 4


def test_gaps_and_new_words_leave_the_row_to_its_other_features(predicted):
    labels, said = predicted(MIXED, "colour,size,label\nGREEN,NA,2.0\n,8.5,2.0\nblue,8.5,?\n,,\nred,,1.0\n")
    assert labels == ["2", "2", "2", "1"] and "On 3 labelled rows: accuracy 1.0000" in said
    assert "'colour' was never 'blue'" in said and "skipped 1 empty row" in said


def test_predict_says_how_it_takes_a_table_without_a_header(predicted):
    labels, said = predicted(MIXED, "8.5,green\n1.5,red\n")
    assert labels == ["2", "1"] and "has no header, so its columns are read as size, colour" in said


def test_columns_that_are_named_by_numbers(predicted):
    known = "450,550,label\n" + "1.5,20.5,a\n8.5,10.5,b\n" * 4
    assert predicted(known, "550.0,450.0\n10.5,8.5\n20.5,1.5\n", "--header")[0] == ["b", "a"]
    assert "Give --header or --no-header" in predicted(known, "450,560\n8.5,10.5\n", "--header", code=1)[1]


def test_arff_columns_are_found_by_name(predicted):
    def arff(first, second, rows):
        return (
            f"@relation r\n@attribute {first}\n@attribute class {{1,2}}\n@attribute {second}\n@data\n{rows}"
        )

    known = arff("size real", "kind {5,6}", "1.5,1,5\n8.5,2,6\n" * 4)
    assert predicted(known, arff("kind {5,6}", "size real", "6,?,?\n?,?,1.5\n"))[0] == ["2", "1"]


def test_a_study_of_words_gaps_and_skewed_values_is_drawn(study, saved, tmp_path):
    sizes = np.exp(np.random.default_rng(0).normal(0, 3, 60))
    rows = (
        f"{size if at % 7 else ''},{('red', 'green')[at % 2]},{at % 2}\n" for at, size in enumerate(sizes)
    )
    result, _ = study(saved("t.csv", "size,colour,label\n" + "".join(rows)), "--report", tmp_path / "r.html")
    assert (result["best"]["features"], result["holdout"]["min_class_accuracy"]) == (["colour"], 1)
    assert "The best pair: size and colour" in (tmp_path / "r.html").read_text()
