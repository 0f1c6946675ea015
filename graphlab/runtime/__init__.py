"""Running a graph on numbers."""
