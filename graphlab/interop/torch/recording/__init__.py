"""Following one real run of PyTorch code, and writing down a node for each op."""
