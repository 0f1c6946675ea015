"""Branches, loops, and other ops that route a tensor."""
