"""What a model knows of strangers. It goes wherever the weights go."""

from dataclasses import fields

import numpy as np

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.novelty import Novelty, TokenModel
from nbnn_cli.storage.container import Reader, Writer

_ARRAYS = ("centres", "gains", "profile", "profile_spreads", "held_out")
_TOKEN_ARRAYS = tuple(array.name for array in fields(TokenModel))


def put_novelty(writer: Writer, novelty: Novelty) -> None:
    for name in _ARRAYS:
        writer.put(f"novelty/{name}", getattr(novelty, name))
    for name in _TOKEN_ARRAYS if novelty.tokens else ():
        writer.put(f"novelty/tokens/{name}", getattr(novelty.tokens, name))
    writer.put_json("novelty", "independent", novelty.independent)


def read_novelty(reader: Reader) -> Novelty | None:
    """None for plain NBNN, and in format version 1."""
    if not reader.has("novelty"):
        return None
    tokens = None
    if reader.has("novelty/tokens"):
        tokens = TokenModel(*(reader.array(f"novelty/tokens/{name}") for name in _TOKEN_ARRAYS))
    arrays = {name: reader.array(f"novelty/{name}") for name in _ARRAYS}
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise reader.damaged()
    return Novelty(**arrays, independent=reader.json("novelty", "independent"), tokens=tokens)


def novelty_shapes(novelty: Novelty, axes: Axes) -> dict[str, tuple[int, ...]]:
    """The shape that each array needs, by its name among the weights."""
    channels, classes = len(axes.channels), len(axes.classes)
    signals = channels + (0 if axes.one_class else 4 if novelty.tokens else 1)
    shapes = {
        "centres": (signals,),
        "gains": (signals,),
        "profile": (len(axes.sets), channels),
        "profile_spreads": (channels,),
    }
    if novelty.tokens:
        photos, dimensions = len(novelty.tokens.class_tokens), axes.pooled_shape[1]
        shapes |= {
            "tokens.class_tokens": (photos, dimensions),
            "tokens.coefficients": (photos, classes),
            "tokens.means": (2, classes, dimensions),
        }
    return {f"novelty.{name}": shape for name, shape in shapes.items()}
