"""The optimiser: a run that is repeated becomes straight-line Python."""
