"""Defining an op: from a spec to a function with a real signature."""

import functools
import inspect
import keyword
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

from graphlab.backends import xp
from graphlab.core.errors import DTypeError, GraphError, GraphlabError, ShapeError
from graphlab.core.source import user_source, warn_deprecated
from graphlab.core.spec import LEAVES, Attribute, OpDefinition, OpSpec, Port, built_in, definitions
from graphlab.core.tensor_type import Tensor
from graphlab.ops.framework.attributes import CONVENTION, attribute_value
from graphlab.ops.framework.dispatch import apply
from graphlab.ops.framework.kernel import type_error
from graphlab.ops.framework.probe import infer_by_probing
from graphlab.ops.framework.signatures import docstring, signature_of

Op: TypeAlias = Any
"""What a typed rule receives: a node's inputs, outputs and attributes, by their spec names."""
Function = TypeVar("Function", bound=Callable[..., Any])

functions: dict[str, Callable[..., Any]] = {}
"""The contents of `gl.ops`."""
user_implementations: dict[Callable[..., Any], Callable[..., Any]] = {}
"""Users' ops, by the NumPy function that each stands in for."""


def define_op(
    name: str,
    forward: Callable[..., Any],
    *,
    inputs: Iterable[str | Port],
    outputs: Iterable[str | Port] = ("y",),
    attributes: Iterable[str | Attribute] | Mapping[str, Any] = (),
    infer: Callable[..., Any] | None = None,
    gradient: Callable[..., Any] | None = None,
    implements: Callable[..., Any] | None = None,
    deprecation: str | None = None,
) -> Callable[..., Any]:
    """Add an op type and return its function. Defining it again replaces it for new nodes.

    Args:
        name: The op type, such as "Sinc".
        forward: Takes an array per input, and the attributes by keyword; returns the outputs.
        inputs: Port names. `"*values"` is a port that holds a list.
        outputs: Port names, likewise.
        attributes: Names of required settings, or a dict of optional ones with their defaults.
        infer: Like `forward`, but takes objects with `dtype` and `shape` and returns a
            (dtype, shape) per output. Without it, `forward` is tried on made-up numbers.
        gradient: The default rule, `gradient(op, grad)`.
        implements: A NumPy function that should become this op when it meets a graph tensor.
        deprecation: Why the op should no longer be used. Each call warns with this.
    """
    if not isinstance(name, str) or not name or not callable(forward):
        raise GraphError("define_op takes the op type's name and then its forward function.")
    for role, given in {"infer": infer, "gradient": gradient, "implements": implements}.items():
        if given is not None and not callable(given):
            raise GraphError(f"{role}= of {name} must be a function, not {given!r}.")
    if definitions.get(name) in LEAVES:
        raise GraphError(f"{name} is one of the graph's leaves and cannot be defined again.")
    if isinstance(attributes, Mapping):
        required: list[Attribute] = []
        optional = [Attribute(key, default=default) for key, default in attributes.items()]
    else:
        listed = [Attribute(a) if isinstance(a, str) else a for a in _listed(attributes, Attribute)]
        required = [attribute for attribute in listed if attribute.default is None]
        optional = [attribute for attribute in listed if attribute.default is not None]
    spec = OpSpec(
        name,
        _ports(inputs),
        _ports(outputs),
        tuple(required),
        tuple(optional),
        deprecation=deprecation,
        description=(inspect.getdoc(forward) or "").partition("\n\n")[0],
    )
    infer = infer or infer_by_probing(spec, forward)
    function = _install(OpDefinition(spec, forward, infer, gradient, builtin=False))
    if implements:
        user_implementations[implements] = function
    return function


def builtin(
    name: str,
    description: str,
    *,
    endpoints: str = "",
    forward: Callable[..., Any] | None = None,
    inputs: Sequence[str | Port] = ("x",),
    outputs: Sequence[str | Port] = ("y",),
    required: Sequence[Attribute] = (),
    optional: Sequence[Attribute] = (),
    hidden: bool = False,
    deprecation: str | None = None,
    **behaviour: Any,
) -> Callable[[Function], Function]:
    """Define one of our ops, as a decorator on its default rule.

    `endpoints` are its names in `gl.ops`, with spaces between: by default "leaky_relu" for
    "LeakyRelu". Without `forward`, it computes NumPy's function of the first of them.
    `behaviour` holds the other fields of OpDefinition.
    """
    names = endpoint_names(name, endpoints)
    if "tensorflow_rule" in behaviour:
        optional = [*optional, CONVENTION]
    spec = OpSpec(
        name,
        _ports(inputs),
        _ports(outputs),
        tuple(required),
        tuple(optional),
        names,
        hidden,
        deprecation,
        description,
    )

    if any(port.dtype == "integer" for port in spec.inputs):
        behaviour["infer"] = functools.partial(_infer_with_integers, spec, behaviour["infer"])

    def define(gradient: Function) -> Function:
        kernel = forward or numpy_kernel(names[0])
        function = _install(OpDefinition(spec, kernel, gradient=gradient, **behaviour))
        built_in[name] = definitions[name]
        functions.update(dict.fromkeys(spec.endpoints, function))
        return gradient

    return define


helper = functools.partial(builtin, hidden=True)
"""Define an op that only rules and importers need. It is not listed in `gl.ops`."""


def _infer_with_integers(spec: OpSpec, infer: Callable[..., Any], *ports: Any, **attrs: Any) -> Any:
    for port, held in zip(spec.inputs, ports, strict=True):
        for i, tensor in enumerate(held if port.iterable else [held]):
            if port.dtype == "integer" and tensor.dtype.kind not in "iu":
                what = f"{port.name}[{i}]" if port.iterable else port.name
                raise DTypeError(f"{what} must be integers, not {tensor.dtype}")
    return infer(*ports, **attrs)


def endpoint_names(op_type: str, endpoints: str = "") -> tuple[str, ...]:
    return tuple((endpoints or re.sub(r"\B(?=[A-Z])", "_", op_type).lower()).split())


def numpy_kernel(name: str) -> Callable[..., Any]:
    """NumPy's function of this name, or CuPy's on a GPU."""
    return lambda *arrays, **attrs: getattr(xp, name)(*arrays, **attrs)


def endpoint(*names: str) -> Callable[[Function], Function]:
    """Put a hand-written function in `gl.ops`: for an op whose NumPy arguments need
    translating, or for a function that is made of other ops."""

    def publish(function: Function) -> Function:
        functions.update(dict.fromkeys(names, _published(function, op_behind(names[0]))))
        return function

    return publish


def op_behind(function_name: str) -> OpDefinition | None:
    """The op of a function in `gl.ops`, unless that is made of other ops."""
    return next((op for op in built_in.values() if function_name in op.spec.endpoints), None)


def _published(function: Callable[..., Tensor], op: OpDefinition | None) -> Callable[..., Tensor]:
    """A hand-written function, with the documentation and the deprecation of its op."""

    @functools.wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Tensor:
        if op and op.spec.deprecation:
            warn_deprecated(op.spec.name, op.spec.deprecation)
        try:
            return function(*args, **kwargs)
        except GraphlabError:
            raise
        except (TypeError, ValueError, IndexError) as error:  # NumPy's errors name no line
            raise type_error(error, f"{function.__name__} at {user_source()}: {error}") from error

    if op:
        checked.__doc__ = docstring(op.spec, op.gradient, function)
    return checked


def no_gradient(op: Op, grad: Tensor) -> None:
    """Sends nothing."""
    return None


def _listed(names: Any, kind: type) -> list[Any]:
    items = [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)
    if not all(isinstance(item, str | kind) for item in items):
        raise GraphError(f"Expected names or gl.{kind.__name__} objects, not {names!r}.")
    return items


def _ports(ports: Iterable[str | Port]) -> tuple[Port, ...]:
    return tuple(
        Port(port.lstrip("*"), iterable=port.startswith("*")) if isinstance(port, str) else port
        for port in _listed(ports, Port)
    )


def _check(spec: OpSpec, builtin: bool) -> None:
    names = [port.name for port in (*spec.inputs, *spec.outputs)]
    names += [attribute.name for attribute in (*spec.attributes, *spec.optional_attributes)]
    for name in names:
        if not str(name).isidentifier() or keyword.iskeyword(name) or name == "name":
            raise GraphError(f"{name!r} cannot name a port or an attribute of {spec.name}.")
        if names.count(name) > 1:
            raise GraphError(
                f"{spec.name} has two ports or attributes named {name!r}. "
                "Its output is named 'y' unless outputs= says otherwise."
            )
    for ports in (spec.inputs, spec.outputs):
        if not ports or (sum(port.iterable for port in ports) > 1 and not builtin):
            raise GraphError(
                f"{spec.name} needs at least one input and one output, "
                "and can have one list on each side."
            )


def _install(definition: OpDefinition) -> Callable[..., Any]:
    _check(definition.spec, definition.builtin)
    definitions[definition.spec.name] = definition
    return function_for(definition)


@functools.lru_cache(maxsize=64)
def function_for(definition: OpDefinition) -> Callable[..., Any]:
    """The function that an op's spec describes."""
    spec = definition.spec
    attributes = (*spec.attributes, *spec.optional_attributes)
    signature = signature_of(spec)

    @functools.cache
    def defaults() -> dict[str, Any] | None:
        """The attributes of a call that gives nothing but a tensor for each port, if one can."""
        has_optional_input = any(port.default is not None for port in spec.inputs)
        if spec.attributes or has_optional_input or not (spec.plain_ports and definition.builtin):
            return None
        return {a.name: attribute_value(a, a.default) for a in attributes}

    def function(*args: Any, **kwargs: Any) -> Tensor:
        newest = definitions.get(spec.name, definition)
        if newest is not definition and not (definition.builtin or newest.builtin):
            return function_for(newest)(*args, **kwargs)
        if spec.deprecation:
            warn_deprecated(spec.name, spec.deprecation)
        if not kwargs and len(args) == len(spec.inputs) and (usual := defaults()) is not None:
            return apply(definition, args, usual)  # binding a signature is slow
        try:
            given = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise DTypeError(
                f"{function.__name__}{signature} at {user_source()}: {error}"
            ) from None
        for required in spec.attributes if definition.builtin else ():
            if given[required.name] is None:
                raise DTypeError(f"{spec.name} at {user_source()} needs its {required.name}.")
        operands = _operands(spec, given)
        attrs = {a.name: attribute_value(a, given.get(a.name, a.default)) for a in attributes}
        return apply(definition, operands, attrs, given.get("name"))

    function.__name__ = function.__qualname__ = spec.endpoints[0] if spec.endpoints else spec.name
    function.__module__ = "graphlab.ops"
    function.__doc__ = docstring(spec, definition.gradient)
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function


def _operands(spec: OpSpec, given: Mapping[str, Any]) -> list[Any]:
    """The tensors of a call, with those of list ports in line."""
    operands, lengths = [], {}
    for port in spec.inputs:
        if not port.iterable:
            operand = given.get(port.name)
            operands.append(port.default if operand is None else operand)
            continue
        try:
            items = list(given[port.name])
        except TypeError as error:
            if isinstance(error, GraphlabError):
                raise
            raise DTypeError(
                f"{spec.name} at {user_source()} needs a list of tensors for {port.name}."
            ) from error
        operands += items
        lengths[port.name] = len(items)
    if len(set(lengths.values())) > 1:
        found = " and ".join(f"{length} in {port}" for port, length in lengths.items())
        raise ShapeError(f"{spec.name} at {user_source()} needs lists of one length, not {found}.")
    return operands
