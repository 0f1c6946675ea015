"""What the page can ask of the kernel."""
