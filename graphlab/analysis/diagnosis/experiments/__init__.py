"""Checks that run a part of the backward pass again, from another start or in another dtype."""
