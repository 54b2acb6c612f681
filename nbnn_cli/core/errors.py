"""The failures that are explained to the user in a line or two, with no traceback."""

import difflib
from collections.abc import Iterable


class NbnnError(Exception):
    """Bad input. The message names the file, the cause and the way out."""


class SettingsError(NbnnError):
    """A setting, or a combination of settings, that makes no sense whatever the data."""


def damaged(file: object) -> NbnnError:
    return NbnnError(f"{file} is damaged or truncated. Copy it again, or rerun the command that made it.")


class UnusableNetwork(NbnnError):
    """A network that cannot be found, downloaded or read."""

    def __init__(self, model: str, cause: str, way_out: str) -> None:
        super().__init__(model, cause, way_out)
        self.model, self.cause, self.way_out = model, cause, way_out

    def __str__(self) -> str:
        return f"Cannot load the model {self.model!r}: {self.cause}. {self.way_out}"


def none_readable(sources: Iterable[object]) -> NbnnError:
    return NbnnError(f"No photo in {listed(sources)} could be read. Check the files.")


def listed(names: Iterable[object], most: int = 5) -> str:
    """The first few names, for a message: "a, b, c and 4 more"."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def counted(count: int, noun: str, plural: str = "") -> str:
    """A count with its noun: "1 photo", "2,000 photos"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice closest to a misspelt word, or else lists the choices."""
    by_folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    if close:
        return f"Did you mean {by_folded[close[0]]!r}?"
    return f"Choose from: {listed(by_folded.values(), 12)}."


def missing_extra(feature: str, extra: str) -> NbnnError:
    """The error for a feature whose optional dependencies are not installed."""
    return NbnnError(
        f'{feature} needs the `{extra}` extra. In the nbnn folder, run: pip install ".[{extra}]"'
    )
