"""A fitted model in a form that runs without PyTorch: as ONNX graphs, or distilled."""
