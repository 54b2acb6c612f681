"""Reading scientific TIFFs with tifffile: more than 8 bits, several channels, page stacks and extra bands.

| In the file | The resulting RGB picture |
|---|---|
| Grey planes (bands, channels or unnamed pages) | Averaged, in order, into red, green and blue |
| RGB and further bands | The RGB bands |
| A Z stack | Its maximum intensity projection |
| A time series, or several colour pages | The first image |
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile
from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffFile

from nbnn_cli.core.limits import MAX_PIXELS
from nbnn_cli.inputs.tones import DeepPixels
from nbnn_cli.runtime.progress import log

_MOST_BANDS_LAST = 16
"""tifffile saves an array of shape (rows, columns, bands) as one page per row.

"Pages" that are at most this wide are taken to be such rows.
"""
_MOST_VALUES = 4 * MAX_PIXELS
_LEAST_OPAQUE = 0.25
"""In a real alpha band, at least this fraction of the visible pixels is fully opaque."""


class ScientificTiff(ImageFile.ImageFile):
    """A TIFF that reports its size like any Pillow image, but whose values must be read with `pixels`."""

    format = "TIFF"

    def _open(self) -> None:
        series = TiffFile(self.fp).series  # type: ignore[arg-type]
        first, *others = sorted(series, key=lambda each: each.keyframe.is_reduced)  # Previews go last.
        self._series = [first, *(each for each in others if each.shape == first.shape)]
        self._page, self._axes = first.keyframe, first.axes
        if self._axes == "QYX" and first.shape[2] <= _MOST_BANDS_LAST < first.shape[0]:
            self._axes = "YXS"
        size = first.shape[self._axes.index("X")], first.shape[self._axes.index("Y")]
        self.orientation = int(self._page.tags.valueof("Orientation", 1))
        self._size, self._mode = size[::-1] if self.orientation >= 5 else size, "RGB"
        self._is_rgb = self._page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
        is_deep = self._page.bitspersample > 8 or first.dtype == np.int8
        is_grey = self._page.photometric <= PHOTOMETRIC.MINISBLACK and self._page.bitspersample >= 8
        self._count = first.size * len(self._series)
        planes = self._count // (size[0] * size[1])
        self.has_more_planes = planes != (1 if is_grey else 3)
        self.is_plain = not (is_grey or self._is_rgb) or not (
            is_deep or self.has_more_planes or first is not series[0]
        )
        """Whether it is an ordinary 8-bit image, which Pillow should read instead."""
        self.is_deep_planar = is_deep and self._page.axes.startswith("S")
        """Whether it has over 8 bits and stores each band separately. Pillow scrambles such files."""

    def load(self) -> Any:
        raise OSError(0, "it has several bands or floats. Save it as a PNG")

    def pixels(self, name: object) -> DeepPixels:
        """Read the values as stored, without applying `orientation`. `name` is for messages."""
        if self._count > _MOST_VALUES:
            raise Image.DecompressionBombError
        if self._series[0].dtype.kind == "c":
            raise OSError(0, "it holds complex numbers. Save their magnitudes")
        planes = self._planes(name)
        kinds, alpha = self._page.extrasamples, None
        premultiplied = EXTRASAMPLE.ASSOCALPHA in kinds
        may_be_alpha = any(kinds) and len(planes) == (4 if self._is_rgb else 2)
        if may_be_alpha and (premultiplied or _is_transparency(planes[-1])):
            planes, alpha = planes[:-1], planes[-1]
        if self._page.photometric == PHOTOMETRIC.MINISWHITE:
            planes = -planes if planes.dtype.kind == "f" else ~planes
        if self._is_rgb and len(planes) > 3:
            _warn(f"{name} has {len(planes)} bands, and only red, green and blue are used. To use others, "
                  "save three, as `gdal_translate -b 4 -b 1 -b 2 IN OUT.tif` does.")  # fmt: skip
            planes = planes[:3]
        elif len(planes) > 3:
            _warn(f"{name} has {len(planes)} bands or pages. The means of their thirds became red, green and "
                  "blue. If only some of them matter, save up to three.")  # fmt: skip
            planes = np.array([third.mean(axis=0) for third in np.array_split(planes, 3)], planes.dtype)
        values = planes[0] if len(planes) == 1 else np.dstack([planes[at % len(planes)] for at in range(3)])
        return DeepPixels(values, alpha, premultiplied)

    def _planes(self, name: object) -> NDArray[Any]:
        """Read the planes that are used, as an array of shape (planes, rows, columns)."""
        # tifffile's axis codes: S is samples, C channels, Z depth, and Q and I are unnamed sequences.
        values, axes = np.array([each.asarray(maxworkers=1) for each in self._series]), "Q" + self._axes
        bands = "S" if self._is_rgb else "SC" if {"S", "C"} & set(axes) else "QI"
        for position, axis in enumerate(axes):
            if axis == "Z":
                values = values.max(axis=position, keepdims=True)
            elif axis not in "YX" + bands and (count := values.shape[position]) > 1:
                _warn(f"{name} holds {count} pictures, and only the first is used. To use all, save each "
                      "in a file of its own.")  # fmt: skip
                values = values.take([0], axis=position)
        values = np.moveaxis(values, (axes.index("Y"), axes.index("X")), (-2, -1))
        return values.reshape(-1, *values.shape[-2:])


def _is_transparency(band: NDArray[Any]) -> bool:
    """Whether a band is really alpha, which has opaque areas. Tools also tag infrared bands as alpha."""
    opaque = np.count_nonzero(band == (1 if band.dtype.kind == "f" else np.iinfo(band.dtype).max))
    return bool(band.min() == band.max() > 0 or 0 < _LEAST_OPAQUE * np.count_nonzero(band) <= opaque)


def _warn(message: str) -> None:
    log.warning(message, extra={"topic": "TIFF planes"})
