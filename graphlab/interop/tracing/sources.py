"""Which arguments a gradient could reach from a tensor."""

from collections.abc import Container

from graphlab.core.graph import upstream
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.spec import CONST
from graphlab.core.tensor_type import is_float


class GradientSources:
    """It remembers each node's answer, since a loop may ask in every iteration."""

    def __init__(self, differentiated: Container[Output]) -> None:
        self._differentiated = differentiated
        self._sources: list[Output] = []
        self._bits: dict[Operation, int] = {}  # bit i stands for source i

    def __call__(self, tensor: Output) -> list[Output]:
        output = tensor.current()
        if _blocks(output):
            return []
        if output.operation not in self._bits:
            self._add(upstream([output.operation], self._ends_the_search))
        bits = self._bits[output.operation]
        found = [x for i, x in enumerate(self._sources) if bits >> i & 1 and self._is_source(x)]
        return sorted(found, key=lambda source: source.operation.order)

    def _ends_the_search(self, output: Output) -> bool:
        return _blocks(output) or output.operation in self._bits

    def _is_source(self, output: Output) -> bool:
        is_argument = output.operation.is_leaf and output.operation.definition is not CONST
        return is_argument or output in self._differentiated

    def _add(self, operations: list[Operation]) -> None:
        bits = self._bits
        for operation in operations:
            if operation not in bits:
                bits[operation] = 0
                if self._is_source(operation.outputs[0]):
                    bits[operation] = 1 << len(self._sources)
                    self._sources.append(operation.outputs[0])
        changed = True
        while changed:  # more than one round only for a loop's back edges
            changed = False
            for operation in operations:
                before = bits[operation]
                for source in operation.inputs:
                    bits[operation] |= 0 if _blocks(source) else bits[source.operation]
                changed |= bits[operation] != before and operation.frame.depth > 0


def _blocks(output: Output) -> bool:
    return not is_float(output) or output.operation.type == "StopGradient"
