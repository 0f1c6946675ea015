"""Following a plain NumPy function as it runs, and writing down its graph."""
