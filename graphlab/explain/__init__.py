"""A recording in words, formulas and pictures."""
