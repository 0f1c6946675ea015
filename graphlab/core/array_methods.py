"""The module behind array_methods.pyi. Tools that follow imports do not see a stub alone."""


class ArrayMethods:
    """Type checkers take this for a base of Output. `ops` installs the real methods."""
