"""A network ready to run: from its checkpoint, or from the weights that a model file holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.errors import UnusableNetwork, missing_extra
from nbnn_cli.core.network_weights import NetworkWeights
from nbnn_cli.core.settings import require
from nbnn_cli.network.checkpoint import Checkpoint, read_checkpoint
from nbnn_cli.network.devices import installed_gpu, named_device
from nbnn_cli.network.native import KERNEL, NativeRunner, fits_kernel
from nbnn_cli.network.probe import LEAST_AGREEMENT, agreement, probe_picture
from nbnn_cli.network.quantisation import quantised
from nbnn_cli.network.weights import float_weights, is_covered
from nbnn_cli.runtime.progress import log


class Runner(Protocol):
    patch_size: int
    width: int

    def tokens(self, pixels: NDArray[np.uint8], depths: Sequence[float] = ()) -> list[NDArray[np.float32]]:
        """The last layer's tokens and those at some of `runner.DEPTHS`, each through the final norm.

        The rows are the class token, any registers, and the patches in reading order. The sides of `pixels`
        must be whole patches. Several threads may call this at once.
        """


@dataclass(frozen=True)
class Network:
    runner: Runner
    precision: str
    origin: dict[str, Any]
    """What a recipe records of it: its name, its revision and the digest of its checkpoint."""
    weights: NetworkWeights | None
    """The weights for a model file to store. None if PyTorch runs a network that the graph does not cover."""


def load_network(model: str, revision: str | None = None, precision: str | None = None) -> Network:
    """Load a checkpoint. With no `precision`, use 8 bits if that is possible and agrees with float32."""
    checkpoint = read_checkpoint(model, revision)
    device = named_device(precision) or (installed_gpu() if precision == "float32" else None)
    if not is_covered(checkpoint.config):
        require(precision != "int8", f"{model} runs only in float32. Leave out --deep-precision.")
        return _on_torch(checkpoint, None, device or installed_gpu() or "cpu")
    weights = float_weights(checkpoint)
    if device:
        return _on_torch(checkpoint, weights, device)
    exact = Network(_on_onnx(weights), "float32", _origin(checkpoint), weights)
    if precision == "float32":
        return exact
    probe = exact.runner.tokens(probe_picture(exact.runner.patch_size))[0]
    try:
        return held_network(quantised(weights, probe), exact.origin)
    except UnusableNetwork as error:
        if precision:
            raise
        log.warning(f"{model} runs in float32, which is slower: {error.cause}.")
        return exact


def held_network(weights: NetworkWeights, origin: dict[str, Any]) -> Network:
    """A network from weights in memory, such as a model file holds. It needs no checkpoint."""
    path = KERNEL.active_path()
    try:
        on_kernel = path != KERNEL.fallback and fits_kernel(weights)
        runner = NativeRunner(weights, path) if on_kernel else _on_onnx(weights)
        if "probe" not in weights.arrays:
            return Network(runner, "float32", origin, weights)
        cosine = agreement(runner.tokens(probe_picture(runner.patch_size))[0], weights.arrays["probe"])
    except MemoryError:
        raise
    except Exception as error:  # ONNX Runtime's errors have no base class of their own.
        reason = str(error).partition("\n")[0][:200]
        way_out = "Give --deep-model the network's name or folder, or train the model again."
        raise UnusableNetwork(
            origin["deep_model"], f"its stored weights do not run ({reason})", way_out
        ) from error
    if not cosine >= LEAST_AGREEMENT:
        raise UnusableNetwork(
            origin["deep_model"],
            f"in 8 bits its tokens have a cosine of only {cosine:.3f} with float32's on this CPU",
            "Describe the photos with --deep-precision float32.",
        )
    return Network(runner, "int8", origin, weights)


def _on_onnx(weights: NetworkWeights) -> Runner:
    from nbnn_cli.network.runner import OnnxRunner  # A run on the kernel is spared this slow import.

    return OnnxRunner(weights)


def _on_torch(checkpoint: Checkpoint, weights: NetworkWeights | None, device: str) -> Network:
    try:
        from nbnn_cli.network.torch_runner import TorchRunner
    except ImportError as error:
        feature = f"Running on {device}" if weights else f"The architecture of {checkpoint.model}"
        raise missing_extra(feature, "deep") from error
    runner = TorchRunner(checkpoint, device)
    return Network(runner, "float32", _origin(checkpoint, runner.parameter_digest), weights)


def _origin(checkpoint: Checkpoint, *also: str) -> dict[str, Any]:
    origin = {"deep_model": checkpoint.model, "revision": checkpoint.revision, "weights": checkpoint.digest}
    others = sorted({*checkpoint.other_digests(), *also} - {checkpoint.digest})
    return origin | ({"weights_reordered": others} if others else {})
