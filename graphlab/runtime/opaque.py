"""Refusing to run the nodes that have no kernel."""

from collections.abc import Iterable

from graphlab.core.errors import UnsupportedOpError
from graphlab.core.operation import Operation
from graphlab.ops.framework.opaque import Opaque, users_definition


def lacks_kernel(operation: Operation) -> bool:
    definition = operation.definition
    return isinstance(definition, Opaque) and not users_definition(definition.op_type)


def refuse_opaque(operations: Iterable[Operation]) -> None:
    """Raise one error that lists every op type among these nodes that cannot run."""
    found: dict[str, list[tuple[str, str]]] = {}
    for operation in operations:
        definition = operation.definition
        if isinstance(definition, Opaque) and lacks_kernel(operation):
            found.setdefault(definition.op_type, []).append((operation.name, definition.reason))
    if not found:
        return
    lines = []
    for op_type, ((name, reason), *others) in sorted(found.items()):
        more = f" and {len(others)} more" if others else ""
        lines.append(f"    {op_type}, at node {name!r}{more}{reason and ': '}{reason}")
    raise UnsupportedOpError(
        "graphlab cannot run these op types:\n" + "\n".join(lines) + "\n"
        "Feed the outputs of those nodes, or supply a kernel with "
        f"gl.define_op({min(found)!r}, ...)."
    )
