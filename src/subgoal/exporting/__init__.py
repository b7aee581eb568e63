"""A trained agent as an ONNX graph, and a runner for it that needs no JAX."""
