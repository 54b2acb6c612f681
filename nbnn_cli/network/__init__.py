"""DINOv2 without PyTorch: from a checkpoint to plain arrays, and from those to a graph on ONNX Runtime."""
