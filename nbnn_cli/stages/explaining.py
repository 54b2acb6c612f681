"""A model explains its label for a photo, by searching again and this time keeping the matches."""

import functools

from nbnn_cli.core.photos import Photo, Picture
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.inputs.descriptions import describe_pictures
from nbnn_cli.reports.exhibits import Explanation, Pair, Patch, crop_uri, heat_uri
from nbnn_cli.reports.reasons import Match, reasons_for
from nbnn_cli.stages.predictor import Predictor
from nbnn_cli.storage.thumbnails import read_thumbnail


class Explainer:
    """Several threads may use one."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self._column = functools.lru_cache(64)(predictor.index.column)

    def explain(self, prediction: Prediction, picture: Picture) -> Explanation:
        predictor, photo = self._predictor, prediction.photo
        described = describe_pictures([photo], [picture], predictor.extractor)
        [found] = predictor.opened.search.measure(described, keep_points=True, keep_matches=True)
        reasons = reasons_for(prediction, found, predictor.axes, predictor.weights)
        sides = [(name, [self._pair(photo, each) for each in matches]) for name, matches in reasons.sides]
        return Explanation(heat_uri(reasons.evidence, photo), sides)

    def _pair(self, photo: Photo, match: Match) -> Pair:
        index = self._predictor.index
        slot = 0 if index.axes.local else match.set, match.channel
        row, xy, scale = (self._column(slot, name)[match.row] for name in ("photo", "xy", "scale"))
        source, thumbnail = index.photos[row], read_thumbnail(index.reader, row)
        reference = Patch.at(xy, float(scale), source)
        crop = crop_uri(thumbnail, source, reference.view) if thumbnail else None
        return Pair(Patch.at(match.xy, match.scale, photo), reference, source.path, crop)
