"""Op types that another library runs and differentiates."""

from dataclasses import replace
from typing import Any

from graphlab.core.errors import UnsupportedOpError
from graphlab.core.spec import OpDefinition, definitions


def register_op_type(definition: OpDefinition) -> None:
    """Let rules be chosen for this op type. Our own op of that name, or a user's, stays."""
    name = definition.spec.name
    if name in definitions and not definitions[name].foreign:
        return

    def refuse(*args: Any, **attrs: Any) -> Any:
        raise UnsupportedOpError(
            f"{name} is run by {definition.foreign}, and only in the graph that its import made. "
            "A saved graph does not keep it: import the model again, or supply it with "
            "gl.define_op."
        )

    definitions[name] = replace(definition, forward=refuse, gradient=refuse)
