"""DINOv2 without PyTorch: a checkpoint becomes plain arrays, which run on our C kernel or ONNX Runtime."""
