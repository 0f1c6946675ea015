"""Which modules ran in eval mode, among those to which that makes a difference."""

from collections.abc import Iterable, Iterator

from torch.nn import Module


def _reads_mode(forward: object) -> bool:
    return "training" in getattr(getattr(forward, "__code__", None), "co_names", ())


def depends_on_mode(module: Module) -> bool:
    """As dropout and batch norm do. A layer that was given no dropout does not."""
    settings = vars(module)
    rates = [x for name, x in settings.items() if name == "p" or "dropout" in name]
    has_none = bool(rates) and all(isinstance(rate, int | float) and not rate for rate in rates)
    is_stateless = settings.get("track_running_stats") is False
    return _reads_mode(module.forward) and not has_none and not is_stateless


def in_eval_mode(modules: Iterable[Module]) -> Iterator[Module]:
    """The outermost of these, given parents first. A lone norm or dropout layer is left out:
    nobody switches one by accident."""
    inside: set[Module] = set()
    for module in modules:
        if not module.training and module not in inside:
            parts = list(module.modules())
            inside.update(parts)
            if parts[1:] and any(not part.training and depends_on_mode(part) for part in parts):
                yield module
