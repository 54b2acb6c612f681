"""Index files: the indexed photos, and per reference set and channel the references and their search."""

from dataclasses import asdict, fields

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.settings import IndexSettings
from nbnn_cli.model.index import Index, Slot, slots_of
from nbnn_cli.search.reference_sets import BuiltSet, References, SetSummary
from nbnn_cli.search.tuning import Quality
from nbnn_cli.storage.axes import read_axes
from nbnn_cli.storage.container import Reader, Writer
from nbnn_cli.storage.on_demand import MappingOnDemand
from nbnn_cli.storage.photos import read_photos
from nbnn_cli.storage.upgrades import upgraded_index_settings

_COLUMNS = tuple(column.name for column in fields(References))


def put_set(writer: Writer, axes: Axes, slot: Slot, built: BuiltSet) -> None:
    group = _group(axes, slot)
    for column in _COLUMNS:
        writer.put(f"{group}/{column}", getattr(built.references, column))
    for name, array in built.state.items():
        writer.put(f"{group}/state/{name}", array)
    writer.put_json(group, "search", asdict(built.summary) | {"state": sorted(built.state)})


def read_index(reader: Reader) -> Index:
    """The index of an index or model file. Its sets are read on demand, and a shard has only some of them."""
    axes, settings = read_axes(reader), reader.header.settings
    groups = {slot: group for slot in slots_of(axes) if reader.has(group := _group(axes, slot))}
    stored = {slot: reader.json(group, "search") for slot, group in groups.items()}
    states = {slot: each.pop("state") for slot, each in stored.items()}
    summaries = {
        slot: SetSummary(**each | {"quality": Quality(**each["quality"])}) for slot, each in stored.items()
    }

    def read_set(slot: Slot) -> BuiltSet:
        group, summary = groups[slot], summaries[slot]
        references = References(*(reader.array(f"{group}/{column}") for column in _COLUMNS))
        state = {name: reader.array(f"{group}/state/{name}") for name in states[slot]}
        return BuiltSet(references, summary.backend, state, summary.quality, summary.thinning)

    chosen = IndexSettings(**upgraded_index_settings(settings.get("index", settings), reader.header.kind))
    return Index(
        str(reader.path), axes, chosen, read_photos(reader), MappingOnDemand(groups, read_set), summaries
    )


def _group(axes: Axes, slot: Slot) -> str:
    return f"index/{axes.sets.index(slot[0])}/{slot[1]}"
