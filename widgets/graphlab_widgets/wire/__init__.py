"""A recording as data for the page."""
