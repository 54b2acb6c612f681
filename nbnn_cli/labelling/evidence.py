"""The explanation in the page's large view: which patches speak for a photo's class, and which against.

Training a whole model would keep the user waiting. So this runs plain NBNN on a small index, made of the most
similar labelled photos of the class and of its closest rival.
"""

import math
from dataclasses import replace

import numpy as np

from nbnn_cli.core.descriptors import Channel, Patches
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.core.settings import IndexSettings, LearnSettings
from nbnn_cli.heads.record import PLAIN_NBNN, Record
from nbnn_cli.heads.registry import plain_head
from nbnn_cli.labelling.advice import Advice
from nbnn_cli.labelling.pile import Pile
from nbnn_cli.model.changes import merged
from nbnn_cli.model.explanations import explanation_of
from nbnn_cli.model.index import plan_index
from nbnn_cli.model.learned import Learned
from nbnn_cli.model.searches import Searches
from nbnn_cli.model.trained import TrainedModel
from nbnn_cli.reports.exhibits import ShownExplanation

_PHOTOS_PER_CLASS = 8
_SETTINGS = IndexSettings(backend="exact", group_copies=False)


def evidence_for(
    pile: Pile, advice: Advice, row: int, label: str
) -> tuple[ShownExplanation, int, int] | None:
    """The explanation for `label` against its closest rival, and the photo's width and height.

    Returns None unless both classes have another labelled photo. In the explanation, a matched photo's path
    is its row in the pile.
    """
    ranking = sorted(advice.ranking(row), key=label.__ne__)
    found = ((name, advice.most_like(row, name, _PHOTOS_PER_CLASS)) for name in ranking)
    sides = [(name, rows) for name, rows in found if rows][:2]
    if not sides or label not in ("", sides[0][0]):
        return None
    # Balance the two classes, or the larger would have the nearer match for every background patch.
    count = min((len(rows) for _, rows in sides), default=0)
    labels = {other: name for name, rows in sides for other in rows[: max(count, 2)]}
    asked, *others = pile.described([row, *labels])
    given = [
        each._replace(photo=replace(each.photo, path=str(other), label=name))
        for each, (other, name) in zip(others, labels.items(), strict=True)
        if each.described
    ]
    if not asked.described or len({each.photo.label for each in given}) < 2:
        return None

    entries = merged({}, given)
    photos, references = [entry.photo for entry in entries], [entry.given for entry in entries if entry.given]

    def patches(row: int, channel: Channel) -> Patches:
        return references[row].described[channel.descriptor]

    plan = plan_index(photos, patches, pile.extractor.kinds, _SETTINGS, "The labels")
    axes, index = plan.axes, plan.index("The labels", 1)
    learned = Learned(plain_head(axes), LearnSettings(), Record.of(PLAIN_NBNN, photos))
    model = TrainedModel(index, learned, {}, thumbnails=[each.thumbnail for each in references])

    first = sides[0][0]
    energies = np.array([name != first for name in axes.classes], float)  # These only say which class wins.
    prediction = Prediction(replace(asked.photo, label=""), first, None, energies)
    explanation = explanation_of(prediction, asked.described, model.head, Searches(index, math.inf, 1))
    return ShownExplanation.of(explanation, model), asked.photo.width, asked.photo.height
