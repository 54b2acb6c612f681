"""Write dinov2.onnx for probe_on_onnx.py, with PyTorch's own exporter."""

import torch
from transformers import AutoModel

network = AutoModel.from_pretrained("facebook/dinov2-small")
example = torch.zeros(2, 3, 224, 224)
batch = {"pixels": {0: "photos"}}
torch.onnx.export(
    network, (example,), "dinov2.onnx", input_names=["pixels"], dynamic_axes=batch, dynamo=False
)
