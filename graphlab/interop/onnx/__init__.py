"""ONNX models. `names` imports without the `onnx` extra; reading a model needs it."""
