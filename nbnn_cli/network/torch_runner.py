"""The network on transformers and PyTorch: for a GPU, and for networks that the graph does not cover."""

import threading
from collections.abc import Sequence

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.network.checkpoint import Checkpoint, digest_of_tensors
from nbnn_cli.network.pixels import standardised


class TorchRunner:
    """One photo at a time, so that none depends on its batch. PyTorch brings its own threads."""

    def __init__(self, checkpoint: Checkpoint, device: str) -> None:
        try:
            network, loading = transformers.AutoModel.from_pretrained(
                checkpoint.folder, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
            )
        except Exception as error:  # transformers has no one type for a checkpoint that it cannot use.
            raise checkpoint.unusable(str(error).strip().partition("\n")[0].rstrip(".")) from error
        if loading["missing_keys"]:  # transformers would fill them with random numbers.
            raise checkpoint.unusable(f"it lacks the tensor {min(loading['missing_keys'])}")
        self.parameter_digest = digest_of_tensors(each.detach().numpy() for each in network.parameters())
        """What format version 1 recorded with this release of transformers."""
        self.patch_size: int = network.config.patch_size
        self.width: int = network.config.hidden_size
        self._norm = getattr(network, "layernorm", None) or network.norm
        try:
            self._network = network.to(device).eval()
        except (AssertionError, ImportError, RuntimeError) as error:
            cause = str(error).partition("\n")[0].rstrip(".")
            raise NbnnError(f"PyTorch cannot run on {device!r}: {cause}. Set NBNN_DEVICE=cpu.") from error
        self._device = device
        self._turn = threading.Lock()

    def tokens(self, pixels: NDArray[np.uint8], depths: Sequence[float] = ()) -> list[NDArray[np.float32]]:
        values = torch.from_numpy(standardised(pixels)).permute(2, 0, 1)[None]
        with self._turn, torch.inference_mode():
            output = self._network(pixel_values=values.to(self._device), output_hidden_states=bool(depths))
            layers = (int(depth * self._network.config.num_hidden_layers) for depth in depths)
            found = [output.last_hidden_state, *(self._norm(output.hidden_states[each]) for each in layers)]
            return [tokens[0].cpu().numpy() for tokens in found]
