"""Taking PyTorch's own numbers from a run, while `recording/` takes its structure."""
