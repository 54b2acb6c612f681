"""Prediction and explanation with a trained model, shared by `predict`, `Model` and the reports."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from nbnn_cli.core.descriptors import Described
from nbnn_cli.core.photos import Photo
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.core.settings import AnswerSettings, DetectSettings
from nbnn_cli.model.answers import answer, check_min_scores, checked_answers
from nbnn_cli.model.explanations import Explanation, explanation_of
from nbnn_cli.model.searches import Searches
from nbnn_cli.model.trained import TrainedModel


class Predictor:
    """Labels and explains described photos, under fixed settings. Thread-safe."""

    def __init__(
        self,
        model: TrainedModel,
        searches: Searches,
        settings: DetectSettings = DetectSettings(),
        answers: AnswerSettings = AnswerSettings(),
    ) -> None:
        """`searches` is the model's index, opened for searching."""
        self.model, self.searches, self.settings = model, searches, settings
        check_min_scores(settings, model.head, model.index.name)
        self.answers = checked_answers(answers, model.head, model.index.name, new_photos=True)

    def predict(self, batch: Sequence[tuple[Photo, Described]]) -> list[Prediction]:
        return [
            answer(
                self.model.head, query, self.settings, self.answers, query.photo.digest in self.model.digests
            )
            for query in self.searches.queries(batch)
        ]

    def explain(self, prediction: Prediction, described: Described) -> Explanation:
        return explanation_of(prediction, described, self.model.head, self.searches)


class Explainer(NamedTuple):
    """What a report needs in order to explain predictions that it has read from a file."""

    model: TrainedModel
    explain: Callable[[Prediction], Explanation]
    """Describes the prediction's photo again, and explains it."""
