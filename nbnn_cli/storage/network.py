"""The network's weights in a model file, so that `predict` needs no checkpoint."""

from dataclasses import asdict

from nbnn_cli.core.network_weights import Architecture, NetworkWeights
from nbnn_cli.storage.container import Reader, Writer


def put_network(writer: Writer, weights: NetworkWeights) -> None:
    writer.put_json("network", "architecture", asdict(weights.architecture))
    writer.put_json("network", "arrays", sorted(weights.arrays))
    for name, array in sorted(weights.arrays.items()):
        writer.put(f"network/{name}", array)


def read_network(reader: Reader) -> NetworkWeights | None:
    """The stored network. None for SIFT models, with --no-network-weights, and in format version 1."""
    if not reader.has("network"):
        return None
    arrays = {name: reader.array(f"network/{name}") for name in reader.json("network", "arrays")}
    return NetworkWeights(Architecture(**reader.json("network", "architecture")), arrays)
