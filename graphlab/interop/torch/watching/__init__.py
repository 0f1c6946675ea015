"""Following a whole training run at little cost. Only `events` imports without PyTorch."""
