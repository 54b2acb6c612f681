"""Descriptors, the description of their kind, and the channels made from them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

BYTE_UNIT = 250
"""The stored length of a byte descriptor of norm 1. Rounded, it stays below the fast kernel's 256."""

SIGNED_BYTE_UNIT = 176
"""The same for signed bytes. Rounded, it stays below 181, so that dot products fit 16 bits with a sign."""

FLOAT_STEPS = 1024
"""Float descriptors are multiples of 1/1024. Float16 holds those exactly, and float32 their dot products,
so distances do not depend on the order in which BLAS adds."""

_UNITS = {"uint8": BYTE_UNIT, "int8": SIGNED_BYTE_UNIT, "float16": FLOAT_STEPS}

AREAS = "-areas"
"""The name suffix of a kind that describes wide areas of a photo, and not single patches."""

SUMMARY = "-summary"
"""The name suffix of the per-photo summary that linear probes learn from. It is not searched. A photo has one
such descriptor, and a training photo may have one more for each augmented view."""
SUMMARY_PARTS = 4
"""The unit vectors in a summary: the class token, the mean patch token, and the texture, which is the
mean and the standard deviation of the middle layers' tokens."""

NETWORK_ORIGIN = ("deep_model", "revision", "weights", "weights_reordered")
"""The keys of a recipe that say which network made it. They may differ where the network is the same."""


@dataclass(frozen=True)
class Decoder:
    """How photos that are not plain 8-bit pictures become RGB: see inputs/tones.py."""

    version: int = 3
    """Models keep the version that they were trained with."""
    levels: dict[str, list[float]] = field(default_factory=dict)
    """The values that become black and white in high-bit-depth photos, by "integer" and "float"."""


@dataclass(frozen=True)
class DescriptorKind:
    """Everything that must agree before two files' descriptors may be compared."""

    name: str
    dimensions: int
    dtype: str
    """"uint8". Descriptors that may be negative are "int8", or "float16" where bytes would be too coarse."""
    version: int = 1
    """The version of the algorithm that computes it."""
    whole_image: bool = False
    """One descriptor per photo, to which regions and position do not apply."""
    recipe: dict[str, Any] = field(default_factory=dict)
    """The settings that shape it, as JSON values. Imported descriptors have {"sampling": "imported"}."""
    decoder: Decoder = field(default_factory=lambda: Decoder(1))
    """How the photos were decoded. Two files may differ in it, unless it affects one of their photos."""

    def as_json(self) -> dict[str, Any]:
        """In files, the decoder's version has the key `reading`."""
        stored = asdict(self)
        version, levels = stored.pop("decoder").values()
        return stored | {"reading": version} | ({"levels": levels} if levels else {})

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "DescriptorKind":
        others = dict(stored)
        decoder = Decoder(others.pop("reading", 1), others.pop("levels", {}))
        return cls(**others, decoder=decoder)

    @property
    def searched_as(self) -> str:
        """`dtype`, or "int8" for imported floats that an index rounds to bytes. The index's kind decides."""
        return self.recipe.get("searched_as", self.dtype)

    @property
    def describer(self) -> str:
        """The name that `--descriptor` takes for it."""
        return self.name.removesuffix("-global").removesuffix(AREAS).removesuffix(SUMMARY)

    @property
    def is_imported(self) -> bool:
        return self.recipe.get("sampling") == "imported"

    @property
    def is_summary(self) -> bool:
        return bool(self.recipe.get("deep_summary"))

    @property
    def has_turns(self) -> bool:
        """Whether it was made for parts that lie in any pose."""
        return bool(self.recipe.get("turns"))

    @property
    def is_tokens(self) -> bool:
        """Whether it comes from a neural network: ours, or one whose output was imported."""
        return "deep_model" in self.recipe or bool(self.recipe.get("tokens"))

    @property
    def is_grid(self) -> bool:
        """Whether it is patch tokens that tile the photo row by row, as the token detector needs."""
        return not self.whole_image and ("deep_model" in self.recipe or bool(self.recipe.get("grid")))

    @property
    def is_placed(self) -> bool:
        """Whether --position applies to it."""
        return not (self.whole_image or self.has_turns or self.recipe.get("anywhere"))

    @property
    def unit(self) -> int:
        """The length of a descriptor of norm 1 in the integers that searches work on."""
        return _UNITS[self.searched_as]

    def unit_vectors(self, stored: NDArray[Any]) -> NDArray[np.float32]:
        """Stored descriptors as floats of about norm 1."""
        return stored.astype(np.float32) / np.float32(1 if self.dtype == "float16" else self.unit)

    def farthest(self, position: float) -> float:
        """The largest squared distance between two descriptors: at right angles, or opposite if signed."""
        return (2 if self.dtype == "uint8" else 4) + (2 * position**2 if self.is_placed else 0)

    def difference(self, other: "DescriptorKind") -> tuple[str, str] | None:
        """The first difference that makes two kinds incomparable, as a pair of phrases (ours, theirs)."""
        ours, theirs = (
            {"sampling": None, **kind.recipe, "dimensions": kind.dimensions, "type": kind.dtype}
            | {"algorithm version": kind.version}
            for kind in (self, other)
        )
        ignored = NETWORK_ORIGIN if _same_network(ours, theirs) else set(NETWORK_ORIGIN) - {"weights"}
        # The index decides how imported descriptors are used, but one built on grids needs grids as queries.
        # Only training photos are described in further views.
        ignored = {
            *ignored,
            "augmented",
            "training_views",
            "zooms",
            "searched_as",
            "tokens",
            *(() if "grid" in ours else ("grid",)),
        }
        for key in ours | theirs:
            if key not in ignored and ours.get(key) != theirs.get(key):
                name = key.replace("_", " ")
                return f"{self.name} with {name} {ours.get(key)}", f"{name} {theirs.get(key)}"
        return None


def _same_network(*recipes: dict[str, Any]) -> bool:
    """In format version 1, the digest of one checkpoint depended on the release of transformers."""
    ours, theirs = (
        {each.get("weights"), each.get("revision"), *each.get("weights_reordered", ())} for each in recipes
    )
    return any(ours & theirs)


@dataclass(frozen=True)
class Patches:
    """Described patches of one kind: those of one photo, or of several in a row."""

    vectors: NDArray[Any]
    """(patches, dimensions), as `stored_vectors` makes them."""
    xy: NDArray[np.float32]
    """(patches, 2): the centre, in pixels of the upright, full-size photo."""
    scale: NDArray[np.float32]
    """(patches,): the width of the patch, in the same pixels."""
    on_object: NDArray[np.bool_]
    """(patches,): whether the centre lies on an annotated object."""

    @classmethod
    def at(cls, vectors: NDArray[Any], xy: NDArray[Any], scale: NDArray[Any]) -> Self:
        """Patches that no annotation has marked yet."""
        return cls(vectors, xy.astype(np.float32), scale.astype(np.float32), np.zeros(len(vectors), bool))

    @classmethod
    def none(cls, kind: DescriptorKind) -> Self:
        return cls.at(np.empty((0, kind.dimensions), kind.dtype), np.empty((0, 2)), np.empty(0))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)))

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Patches":
        return Patches(self.vectors[rows], self.xy[rows], self.scale[rows], self.on_object[rows])


Described = dict[str, Patches]
"""One photo's patches, by the name of their kind."""


def unit_rows(vectors: NDArray[Any]) -> NDArray[np.float32]:
    """Each row at norm 1. A row of zeros is left as it is."""
    norms = np.linalg.norm(vectors.astype(np.float64), axis=-1, keepdims=True)
    return (vectors / np.where(norms > 0, norms, 1)).astype(np.float32)


def stored_vectors(unit_vectors: NDArray[np.float32], dtype: str) -> NDArray[Any]:
    """Descriptors of norm 1 in their storage type."""
    if dtype == "uint8":
        return np.rint(unit_vectors * BYTE_UNIT).astype(np.uint8)
    if dtype == "int8":
        return np.rint(unit_vectors * SIGNED_BYTE_UNIT).clip(-127, 127).astype(np.int8)
    return (np.rint(unit_vectors * FLOAT_STEPS) / FLOAT_STEPS).astype(np.float16)


@dataclass(frozen=True)
class Channel:
    """A descriptor kind within one cell of a grid over the photo (§2.3, §4.3)."""

    descriptor: str
    columns: int = 1
    rows: int = 1
    cell: int = 0
    """Counted from the top left, row by row."""

    @property
    def is_region(self) -> bool:
        return self.columns * self.rows > 1

    @property
    def name(self) -> str:
        return (
            f"{self.descriptor}@{self.columns}x{self.rows}.{self.cell}" if self.is_region else self.descriptor
        )

    def holds(self, places: NDArray[Any]) -> NDArray[np.bool_]:
        """Which of the points, given as fractions of the photo's width and height, lie in the region."""
        shape = np.array([self.columns, self.rows])
        column, row = np.clip(np.floor(places * shape), 0, shape - 1).T
        return row * self.columns + column == self.cell
