"""When PyTorch runs a network in place of our runners, and on which device. 8-bit weights stay on the CPU."""

import contextlib
import os
from importlib.metadata import version


def named_device(precision: str | None) -> str | None:
    """The environment variable NBNN_DEVICE, which names a device of PyTorch's, such as "cuda:1"."""
    return None if precision == "int8" else os.environ.get("NBNN_DEVICE") or None


def installed_gpu() -> str | None:
    """The GPU that the `deep` extra can use, if any."""
    with contextlib.suppress(ImportError):
        # Importing PyTorch takes seconds, which its builds for the CPU alone are spared.
        if version("transformers") and not version("torch").endswith("+cpu"):
            import torch

            if torch.__version__ < "2.7":  # PyTorch compares these as versions. Older ones lack the call.
                return None
            accelerator = torch.accelerator.current_accelerator(check_available=True)
            return accelerator.type if accelerator else None
    return None
