"""A model at work: with what describes photos for it, and with its index open for searching."""

from collections.abc import Sequence
from dataclasses import dataclass

from nbnn_cli.core.descriptors import Described
from nbnn_cli.core.photos import Photo
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.core.settings import AnswerSettings, DetectSettings
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.model.answers import answered
from nbnn_cli.model.explanations import Explanation
from nbnn_cli.model.searches import Searches
from nbnn_cli.model.trained import TrainedModel


@dataclass(frozen=True)
class Predictor:
    """Several threads may use one."""

    model: TrainedModel
    extractor: Extractor
    searches: Searches
    settings: DetectSettings
    answers: AnswerSettings

    def predict(self, batch: Sequence[tuple[Photo, Described]]) -> list[Prediction]:
        decided = self.model.decide(batch, self.searches, self.settings)
        return answered(decided, self.model.learned.weights, self.answers)

    def explain(self, prediction: Prediction, described: Described) -> Explanation:
        return self.model.explain(prediction, described, self.searches)
