"""Running networks: ONNX Runtime sessions, batches, the backbone and the check of a GPU."""
