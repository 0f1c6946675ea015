"""What the page can ask of the kernel.

A class lists its requests in `REQUESTS`. Each is a method, whose annotations are its wire types.
"""
