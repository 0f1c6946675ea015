"""Defining an op: from a spec to a function with a real signature."""

import functools
import inspect
import keyword
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from graphlab.core.errors import DTypeError, GraphError, GraphlabError, ShapeError
from graphlab.core.nested import map_nested
from graphlab.core.output import Output
from graphlab.core.source import user_source
from graphlab.core.spec import LEAVES, Attribute, OpDefinition, OpSpec, Port, built_in, definitions
from graphlab.core.tensor_type import Tensor, as_dtype
from graphlab.ops._dispatch import apply, tracing
from graphlab.ops._kernel import type_error
from graphlab.ops._probe import infer_by_probing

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
) -> Callable[..., Any]:
    """Add an op type and return its function. Defining it again replaces it for new nodes.

    Args:
        name: The op type, such as "Sinc".
        forward: Takes an array per input, and the attributes by keyword; returns the outputs.
        inputs: Port names. "*values" is a port that holds a list.
        outputs: Port names, likewise.
        attributes: Names of required settings, or a dict of optional ones with their defaults.
        infer: Like `forward`, but takes objects with `dtype` and `shape` and returns a
            (dtype, shape) per output. Without it, `forward` is tried on made-up numbers.
        gradient: The default rule, `gradient(op, grad)`.
        implements: A NumPy function that should become this op when it meets a graph tensor.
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
        description=(inspect.getdoc(forward) or "").partition("\n\n")[0],
    )
    infer = infer or infer_by_probing(spec, forward)
    function = _install(OpDefinition(spec, forward, infer, gradient, builtin=False))
    if implements:
        user_implementations[implements] = function
    return function


def builtin(
    name: str,
    endpoints: str,
    description: str,
    *,
    inputs: Sequence[str | Port] = ("x",),
    outputs: Sequence[str | Port] = ("y",),
    required: Sequence[Attribute] = (),
    optional: Sequence[Attribute] = (),
    hidden: bool = False,
    **behaviour: Any,
) -> Callable[[Function], Function]:
    """Define one of our ops, as a decorator on its default rule.

    `endpoints` are its names in `gl.ops`, with spaces between; `behaviour` holds the fields
    of OpDefinition.
    """
    spec = OpSpec(
        name,
        _ports(inputs),
        _ports(outputs),
        tuple(required),
        tuple(optional),
        tuple(endpoints.split()),
        hidden,
        description=description,
    )

    def define(gradient: Function) -> Function:
        function = _install(OpDefinition(spec, gradient=gradient, **behaviour))
        built_in[name] = definitions[name]
        functions.update(dict.fromkeys(spec.endpoints, function))
        return gradient

    return define


def endpoint(*names: str) -> Callable[[Function], Function]:
    """Put a hand-written function in `gl.ops`: for an op whose NumPy arguments need
    translating, or for a function that is made of other ops."""

    def publish(function: Function) -> Function:
        functions.update(dict.fromkeys(names, _naming_the_line(function)))
        return function

    return publish


def _naming_the_line(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Hand-written functions let NumPy check some arguments, and its errors name no line."""

    @functools.wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Tensor:
        try:
            return function(*args, **kwargs)
        except GraphlabError:
            raise
        except (TypeError, ValueError, IndexError) as error:
            raise type_error(error, f"{function.__name__} at {user_source()}: {error}") from error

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
    return _function_for(definition)


def _function_for(definition: OpDefinition) -> Callable[..., Any]:
    spec = definition.spec
    attributes = (*spec.attributes, *spec.optional_attributes)
    either, keyword_only = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
    signature = inspect.Signature(
        [
            *(inspect.Parameter(port.name, either) for port in spec.inputs),
            *(inspect.Parameter(a.name, either) for a in spec.attributes),
            *(
                inspect.Parameter(a.name, either, default=a.default)
                for a in spec.optional_attributes
            ),
            inspect.Parameter("name", keyword_only, default=None),
        ]
    )

    def function(*args: Any, **kwargs: Any) -> Tensor:
        newest = definitions.get(spec.name, definition)
        if newest is not definition and not (definition.builtin or newest.builtin):
            return _function_for(newest)(*args, **kwargs)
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
    function.__doc__ = spec.description
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function


def _operands(spec: OpSpec, given: Mapping[str, Any]) -> list[Any]:
    """The tensors of a call, with those of list ports in line."""
    operands, lengths = [], {}
    for port in spec.inputs:
        if not port.iterable:
            operands.append(given[port.name])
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


def int_or_ints(value: Any) -> int | tuple[int, ...]:
    """An axis or axes, a size or sizes, as plain Python ints."""
    return tuple(map(operator.index, value)) if np.ndim(value) else operator.index(value)


def ints(value: Any) -> tuple[int, ...]:
    result = int_or_ints(value)
    return result if isinstance(result, tuple) else (result,)


def _flag(value: Any) -> bool:
    if value not in (True, False):
        raise TypeError("expected True or False")
    return bool(value)


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "int": operator.index,
    "ints": ints,
    "int or ints": int_or_ints,
    "float": float,
    "bool": _flag,
    "dtype": as_dtype,
}


def setting(value: Any) -> Any:
    """An attribute's value with the numbers of any traced arguments filled in."""
    if isinstance(value, Output):
        tracer = tracing.get()
        if not tracer:
            raise value._no_value("An op's attribute")
        return tracer.setting(value)
    if type(value) in (list, tuple):
        return tuple(map(setting, value))  # also so that the node cannot be changed later
    if isinstance(value, np.ndarray):
        value = np.array(value)
        value.flags.writeable = False
    return value


def attribute_value(attribute: Attribute, value: Any) -> Any:
    """What a node stores for an attribute."""
    kind = attribute.type.removesuffix(" or None")
    if value is None and (attribute.default is None or kind != attribute.type):
        return None
    if kind not in _CONVERTERS:
        # A list stays a list: as an index, [0, 1] and (0, 1) select different things.
        return map_nested(lambda _, item: setting(item), value)
    try:
        return _CONVERTERS[kind](setting(value))
    except DTypeError as error:
        raise DTypeError(f"{attribute.name}= at {user_source()}: {error}") from error
    except GraphlabError:
        raise
    except (TypeError, ValueError) as error:
        raise DTypeError(
            f"{attribute.name}={value!r} at {user_source()} should be {attribute.type}."
        ) from error
