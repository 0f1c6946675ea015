"""Things to try on a graph, and the questions of predict mode."""
