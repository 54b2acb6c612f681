"""A head's arrays as a file holds them.

A name such as "weights/alpha" stands for an array, and one such as "novelty@independent" for a JSON value.
Every name begins with "weights" or "novelty".
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.errors import NbnnError

ANY = -1
"""In a shape, an axis that may have any length."""


class Stored:
    """Gives out the stored values, and checks that each array fits the index."""

    def __init__(self, values: Mapping[str, Any], source: object) -> None:
        self._values, self._source = values, source

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def value(self, name: str) -> Any:
        if name not in self._values:
            raise self._misfit(f"{name} is missing")
        return self._values[name]

    def array(self, name: str, *shape: int) -> NDArray[Any]:
        array = self.value(name)
        if array.ndim != len(shape) or any(
            needed not in (ANY, found) for needed, found in zip(shape, array.shape, strict=True)
        ):
            raise self._misfit(
                f"{name.removeprefix('weights/')} has the shape {array.shape}, where {shape} is needed"
            )
        if not np.isfinite(array).all():
            raise self._misfit(f"{name} holds values that are not numbers")
        return array

    @property
    def temperature(self) -> float | None:
        return self.value("weights@form")["temperature"]

    def _misfit(self, cause: str) -> NbnnError:
        return NbnnError(
            f"The weights in {self._source} do not fit its index: {cause}. Make the file again with "
            "`nbnn train` or `nbnn learn`."
        )


def arrays_of(value: object, group: str) -> dict[str, NDArray[Any]]:
    """The fields of a dataclass that are arrays, named within a group."""
    return {f"{group}/{name}": array for name, array in vars(value).items() if isinstance(array, np.ndarray)}
