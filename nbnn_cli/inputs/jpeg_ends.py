"""Recovering JPEGs that have all their pixels but no end marker, as some phones' panoramas do."""

import random
import re

_END = b"\xff\xd9"
_MARKER = re.compile(rb"\xff[^\0\xd0-\xd7\xff]")  # Inside a scan, 0xFF is followed by 0 or a restart marker.
_START_OF_SCAN = b"\xff\xda"
_BETWEEN_SCANS = re.compile(rb"\xff[\xc4\xda\xdb\xdd][\0-\2]")  # A table or the start of the next scan.
_NOISE = random.Random(0).randbytes(256).replace(b"\xff", b"\1")
_FILLER = _NOISE + b"".join(bytes([0xFF, restart]) + _NOISE for restart in range(0xD0, 0xD8))


def with_two_endings(content: bytes) -> list[bytes]:
    """Return two repaired copies of a JPEG: with the end marker directly after the scans, and after noise.

    The copies decode to the same pixels only if the file was complete, because otherwise the decoder reads
    the noise as the missing pixels. Returns an empty list if the file has no scan.
    """
    position, scanning = 2, False
    while marker := _MARKER.search(content, position):
        if scanning and not _BETWEEN_SCANS.match(content, marker.start()):
            content = content[: marker.start()]
            break
        scanning |= marker[0] == _START_OF_SCAN
        position = marker.end() + int.from_bytes(content[marker.end() : marker.end() + 2])
    return [content + _END, content + _FILLER + _END] if scanning else []
