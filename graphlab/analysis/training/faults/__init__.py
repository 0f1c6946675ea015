"""The faults of a training loop. Each detector sees the loop's events, and nothing of PyTorch."""
