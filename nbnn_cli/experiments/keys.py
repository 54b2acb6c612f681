"""Validation of TOML values against the type annotations of a settings class.

A schema (`hints`) maps each key to its type, or to a nested schema if the key names a table.
"""

import math
import types
import typing
from collections.abc import Mapping
from typing import Any

from nbnn_cli.core.errors import SettingsError, suggestion
from nbnn_cli.core.settings import require

_WANTED = {
    str: "text in quotes",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    dict: "a table",
}
"""How error messages describe each type."""


def field_types(kind: type) -> dict[str, Any]:
    """The schema of a settings class. It leaves out `seed`, since each run gives its own to all stages."""
    return {name: hint for name, hint in typing.get_type_hints(kind).items() if name != "seed"}


def sweepable(hints: Mapping[str, Any]) -> dict[str, Any]:
    """The same schema, in which each setting that is one number may also be a list of numbers to sweep.

    In the result of `checked`, a sweep is a `list`, and a setting that takes several items is a tuple.
    """
    sweeps = {int: list[int], float: list[float]}
    return {
        name: sweepable(hint) if isinstance(hint, Mapping) else sweeps.get(_without_none(hint), hint)
        for name, hint in hints.items()
    }


def checked(table: Mapping[str, Any], hints: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Validate a table against a schema, and return its values converted to the schema's types.

    `prefix` is the table's own dotted name, for messages.
    """
    values = {}
    for key, value in table.items():
        if key not in hints:
            raise SettingsError(f"There is no key {prefix + key!r}. {_advice(key, hints)}")
        if isinstance(hints[key], Mapping):
            values[key] = checked(_converted(value, dict, prefix + key), hints[key], f"{prefix}{key}.")
        else:
            values[key] = _converted(value, hints[key], prefix + key)
    return values


def _advice(key: str, hints: Mapping[str, Any]) -> str:
    """What to suggest for an unknown key."""
    if key == "seed":
        return "Set `seeds` or `runs`, outside the stages' tables."
    for name, inner in hints.items():
        if isinstance(inner, Mapping) and key in inner:
            return f"Did you mean '{name}.{key}'?"
    others = " Other options of sbatch go under [slurm.options]." if "options" in hints else ""
    return suggestion(key, hints) + others


def _without_none(hint: Any) -> Any:
    """The first type of a union such as `int | None`. TOML cannot express None."""
    return typing.get_args(hint)[0] if typing.get_origin(hint) is types.UnionType else hint


def _converted(value: Any, hint: Any, key: str) -> Any:
    """One value as the type `hint`. Raises SettingsError, which names `key`, if it has another type."""
    if isinstance(value, str) and isinstance(hint, types.UnionType) and str in typing.get_args(hint):
        return value
    hint = _without_none(hint)
    if typing.get_origin(hint) is list:
        [hint] = typing.get_args(hint)
        if isinstance(value, list):
            swept = [_converted(item, hint, f"Each value of {key}") for item in value]
            require(0 < len(swept) == len(set(swept)), f"{key} must list at least one value, and each once.")
            return swept
    if typing.get_origin(hint) is tuple:
        inner = typing.get_args(hint)[0]
        if isinstance(value, list):
            return tuple(_converted(item, inner, f"Each item of {key}") for item in value)
        advice = f"Write [[{key}]]." if inner is dict else f"Did you mean [{value!r}]?"
        raise SettingsError(f"{key} must be a list. {advice}")
    if hint is float and type(value) is int:
        return float(value)
    if type(value) is not hint or (hint is float and not math.isfinite(value)):
        advice = (
            " To compare several, give each a [[variant]]." if hint is str and type(value) is list else ""
        )
        raise SettingsError(f"{key} must be {_WANTED[hint]}, not {value!r}.{advice}")
    return value
