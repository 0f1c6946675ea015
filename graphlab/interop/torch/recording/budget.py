"""How much memory a recording will take."""

from graphlab.core.errors import GraphlabError

LOOK_AHEAD = 2**28
"""How many bytes past the budget a run may go on, to give the whole estimate."""


class _TooLargeError(GraphlabError, MemoryError):
    pass


def _size(count: float) -> str:
    unit = min(max(int(count).bit_length() - 1, 0) // 10, 4)
    return f"{count / 1024**unit:.4g} {['bytes', 'KiB', 'MiB', 'GiB', 'TiB'][unit]}"


class Budget:
    """An estimate of the memory for a graph and a debugger's values and gradients."""

    def __init__(self, limit: float) -> None:
        self.limit, self.leaves, self.results = limit, 0, 0

    @property
    def is_exceeded(self) -> bool:
        return self.leaves + self.results > self.limit

    def check_early(self, coming: int = 0) -> None:
        """Stop a run that is far past the budget, or would be with these bytes more."""
        if self.leaves + self.results + coming > self.limit + LOOK_AHEAD:
            self.results += coming
            self.check("at least")

    def check(self, roughly: str = "about") -> None:
        if self.is_exceeded:
            hint = "Use a smaller batch, or shorter inputs"
            if self.leaves > self.results:
                hint = "Import one part of the model, or freeze what needs no gradient"
            raise _TooLargeError(
                f"Recording this would take {roughly} {_size(self.leaves + self.results)}: "
                f"{_size(self.leaves)} for the parameters and inputs, {_size(self.results)} for "
                f"what is computed, gradients included. The memory budget is {_size(self.limit)}. "
                f"{hint}, or raise it: `with gl.torch_options(memory_budget=bytes):`."
            )
