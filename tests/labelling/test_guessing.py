"""The guesser, the choice of questions and the estimate, against plain twins."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from nbnn_cli.core.descriptors import DescriptorKind, Patches, unit_rows
from nbnn_cli.core.errors import UnusableNetwork
from nbnn_cli.labelling import guesses
from nbnn_cli.labelling.advice import Advice, Snapshot
from nbnn_cli.labelling.embedding import Embedding
from nbnn_cli.labelling.guesses import UNLABELLED, Guesses
from nbnn_cli.labelling.questions import RANDOM, UNLIKE, questions
from nbnn_cli.labelling.vocabulary import Profiles, Vocabulary
from scripts.labelling.piles import KnownPile, rounds


def clusters(sizes, spread=0.5, dimensions=24):
    random = np.random.default_rng(0)
    truth = np.repeat(np.arange(len(sizes)), sizes)
    points = random.normal(size=(len(sizes), dimensions))[truth]
    points += spread * random.normal(size=points.shape)
    return Embedding.of(Profiles([], [points.astype(np.float32)], [])), truth


def advice_on(embedding, labels, shuffled=None):
    rows = np.arange(len(embedding.points))
    names = {row: str(each) for row, each in labels.items()}
    return Advice(Snapshot(rows, embedding), names, rows.tolist() if shuffled is None else shuffled)


def test_scores_are_those_of_a_ridge_regression_without_the_photo_s_own_label():
    embedding, truth = clusters([12, 6, 4], spread=1.5)
    labels = np.where(np.arange(len(truth)) % 2, UNLABELLED, truth)
    found = Guesses.of(Embedding(embedding.views[:1], embedding.neighbours), labels).scores
    inputs = np.column_stack([embedding.points, np.full(len(truth), guesses._INTERCEPT)])
    sizes = np.bincount(labels[::2])
    for row in range(len(truth)):
        labelled = [other for other in range(0, len(truth), 2) if other != row]
        plain = Ridge(guesses._RIDGE, fit_intercept=False)
        plain.fit(inputs[labelled], np.eye(3)[truth[labelled]], (sizes.mean() / sizes)[truth[labelled]])
        assert found[row] == pytest.approx(plain.predict(inputs[[row]])[0], abs=1e-4)


def test_cross_validation_picks_the_view_that_shows_the_classes():
    embedding, truth = clusters([30, 30, 30])
    noise = unit_rows(np.random.default_rng(1).normal(size=embedding.points.shape))
    labels = np.where(np.arange(90) % 5, UNLABELLED, truth)
    mixed, alone = (
        Guesses.of(Embedding(views, embedding.neighbours), labels)
        for views in ((noise, embedding.points), (embedding.points,))
    )
    assert mixed.scores == pytest.approx(alone.scores, abs=1e-3)


def test_each_question_has_the_largest_gain():
    embedding, truth = clusters([20, 15, 10, 5], spread=1.0)
    scored = Guesses.of(embedding, np.where(np.isin(np.arange(50), [0, 1, 20]), truth, UNLABELLED))
    rest = np.flatnonzero(scored.labels == UNLABELLED)
    cover, known = np.maximum(embedding.points @ embedding.points.T, 0) ** 4, [0, 1, 20]
    for asked in questions(embedding, scored, rest, 12):
        gains = {
            row: scored.doubt[rest] @ cover[[*known, row]].max(axis=0)[rest]
            for row in rest
            if row not in known
        }
        assert gains[asked] == pytest.approx(max(gains.values()), abs=1e-4)
        known.append(asked)


def test_the_first_questions_are_one_from_each_cluster_however_small():
    embedding, truth = clusters([80, 30, 10, 5, 3], spread=0.2)
    asked = list(advice_on(embedding, {}).questions(range(len(truth)), 5))
    assert sorted(truth[asked]) == [0, 1, 2, 3, 4]


def test_a_class_that_nobody_has_named_is_asked_about_next():
    embedding, truth = clusters([40, 40, 8])
    advice = advice_on(embedding, {row: truth[row] for row in (0, 1, 2, 40, 41, 42)})
    [(row, reason)] = advice.questions(sorted(set(range(88)) - advice.labels.keys()), 1).items()
    assert (truth[row], reason) == (2, UNLIKE)
    assert advice.guesses[row].chance < advice.guesses[10].chance - 0.1


@pytest.mark.parametrize("count", [10, 2100])
def test_a_pile_beyond_the_pool_gives_as_many_distinct_questions_as_are_wanted(count):
    embedding, truth = clusters([1500, 700, 40])
    asked = list(advice_on(embedding, {}).questions(range(len(truth)), count))
    assert len(asked) == count and set(truth[asked[:10]]) == {0, 1, 2}


def test_a_wrong_label_is_suspected_and_no_right_one():
    embedding, truth = clusters([30, 30, 30])
    assert advice_on(embedding, {row: truth[row] for row in range(0, 90, 3)} | {6: 2}).suspects == [6]


def test_labels_that_the_photos_do_not_explain_get_a_low_estimate():
    embedding, truth = clusters([100, 100], spread=1.0)

    def estimated(classes):
        return advice_on(embedding, {row: classes[row] for row in range(0, 200, 3)}).estimate.share

    assert estimated(truth) > 0.93
    assert estimated(np.random.default_rng(2).permutation(truth)) < 0.65


def test_after_the_first_screen_every_fifth_question_is_the_next_of_the_random_order():
    embedding, truth = clusters([40, 40])
    shuffled = np.random.default_rng(0).permutation(80).tolist()
    assert RANDOM not in advice_on(embedding, {}, shuffled).questions(shuffled, 10).values()
    advice = advice_on(embedding, {row: truth[row] for row in shuffled[:10]}, shuffled)
    asked = list(advice.questions(shuffled[10:], 10).items())
    assert len(asked) == 10 and [asked[4], asked[9]] == [(row, RANDOM) for row in shuffled[10:12]]


def test_a_spot_check_that_finds_mistakes_lowers_the_estimate_and_the_surest_cards():
    """A quarter of the photos belong to the other class than they seem to."""
    embedding, seeming = clusters([200, 200], spread=0.7)
    shuffled = np.random.default_rng(0).permutation(400).tolist()
    truth = seeming.copy()
    truth[shuffled[::4]] ^= 1
    easy = [row for row in shuffled[::-1] if truth[row] == seeming[row]][:40]
    before, after = (
        advice_on(embedding, {row: truth[row] for row in rows}, shuffled)
        for rows in (easy, easy + shuffled[:20])
    )
    right = np.mean(
        [after.guesses[row].label == str(truth[row]) for row in shuffled if row not in after.labels]
    )
    assert before.estimate.low > 0.85 and after.estimate.low < right < after.estimate.high
    assert max(each.chance for each in after.guesses.values()) < 0.97


@pytest.mark.parametrize("photos", [1, 2, 3])
def test_a_tiny_pile_of_equal_photos_can_be_asked_about(photos):
    embedding = Embedding.of(Profiles([np.ones((photos, 5), np.float32)], [], []))
    advice = advice_on(embedding, {0: "a", 1: "b"} if photos > 2 else {})
    assert set(advice.questions([photos - 1], 4)) == {photos - 1}
    assert all(0 < each.chance < 1 for each in advice.guesses.values())


def test_a_profile_sees_one_patch_of_an_object_among_many_of_clutter():
    random, kind = np.random.default_rng(0), DescriptorKind("patch", 32, "float16")
    objects = random.normal(size=(2, 32))

    def photo(label):
        vectors = np.vstack([objects[label] + 0.1 * random.normal(size=32), random.normal(size=(30, 32))])
        return {"patch": Patches.at(unit_rows(vectors), np.zeros((31, 2)), np.ones(31))}

    photos = [photo(row % 2) for row in range(100)]
    embedding = Embedding.of(Vocabulary([kind], photos).profiles(photos))
    found = advice_on(embedding, {row: row % 2 for row in range(20)}).guesses
    assert np.mean([found[row].label == str(row % 2) for row in range(20, 100)]) > 0.9


def test_on_cluttered_photos_few_labels_make_the_pile_right_and_the_range_holds(data, tmp_path):
    try:
        whole = KnownPile.whole(data, "graz02", "tune", "deep", tmp_path, per_class=40)
    except UnusableNetwork as error:
        pytest.skip(str(error))
    piles = [whole.drawn(seed) for seed in range(4)]
    ends = [
        next(each for each in rounds(pile.snapshot(), pile.truth) if each.pile_right >= 0.95)
        for pile in piles
    ]
    assert np.mean([len(each.advice.labels) for each in ends]) <= 30
    share, low, high = np.transpose([each.advice.estimate for each in ends])
    right = np.array([each.right.mean() for each in ends])
    assert np.count_nonzero((low <= right) & (right <= high)) >= 3
    assert -0.06 < np.mean(share - right) < 0.03 and np.mean(high - low) < 0.25
