"""The debugger, and ways to show what it recorded."""
