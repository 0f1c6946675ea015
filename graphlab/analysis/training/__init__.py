"""Catching the first NaN or inf of a PyTorch training run. Only `watch` imports without PyTorch."""
