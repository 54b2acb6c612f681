"""Content digests (truncated SHA-256), which identify files and jobs."""

import hashlib
import json
from pathlib import Path

DIGEST_LENGTH = 32


def digest_of(value: object) -> str:
    """The digest of any JSON-serialisable value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:DIGEST_LENGTH]


def file_digest(path: Path) -> str:
    """The digest of a file's bytes, or "" if it is unreadable. The code that opens it reports why."""
    try:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()[:DIGEST_LENGTH]
    except OSError:
        return ""
