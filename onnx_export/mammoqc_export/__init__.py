"""Networks and estimators as ONNX graphs, checked against their source."""
