"""Recording a block of code that runs for real."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from graphlab.backends import get_backend
from graphlab.core.errors import GraphError
from graphlab.core.observation import Passes, attach
from graphlab.core.progress import progress_bar
from graphlab.core.source import Source, warn
from graphlab.interop.common.user_code import is_users, running_frames
from graphlab.interop.torch.arguments import within
from graphlab.interop.torch.graphs import COMPILED, Graphs
from graphlab.interop.torch.options import Options, current_options
from graphlab.interop.torch.recording.function_mode import FunctionMode
from graphlab.interop.torch.recording.recorder import Recorder
from graphlab.interop.torch.state import NoState, one_at_a_time

_running = threading.local()


def is_recording() -> bool:
    return getattr(_running, "is_on", False)


@contextmanager
def only_recording() -> Iterator[None]:
    if is_recording():
        raise GraphError(
            "PyTorch code is being recorded already, and recordings cannot be nested. "
            "Do this after the `with gl.record()` block."
        )
    with one_at_a_time:
        _running.is_on = True
        try:
            yield
        finally:
            _running.is_on = False


@contextmanager
def recording_into(passes: Passes, options: Options, outside: Source) -> Iterator[FunctionMode]:
    """`passes` is filled as the block ends, however it ends."""
    with ExitStack() as stack:
        stack.enter_context(only_recording())
        stack.callback(current_options.reset, current_options.set(options))
        progress = stack.enter_context(progress_bar("op", options.progress))
        mode = FunctionMode(recorder := Recorder(NoState(), options, progress, outside))
        try:
            with mode.watching():
                yield mode
        except BaseException as error:
            passes.error = error
            attach(passes, error)
            raise
        finally:
            try:
                with get_backend("numpy").computing():
                    done = Graphs(mode).of_run(passes.error)
                passes.graphs, passes.events = done.graphs, done.events
            except Exception as error:  # it must not hide the block's own
                recorder.give_up(error)
            if recorder.problem:
                problem, source = recorder.problem
                passes.problem = f"The recording ends at {source}, and the code went on. {problem}"
            recorder.close()
    for message in filter(None, [passes.problem, COMPILED * recorder.sites.saw_compiled]):
        warn(message)
    if not passes.problem:
        recorder.keeping.check()


def find_modules(mode: FunctionMode) -> None:
    """By the names that the block's code has for them, and before a part of one is called."""
    frame = next(filter(is_users, running_frames()))
    used = {name: frame.f_globals.get(name) for name in frame.f_code.co_names}
    local = {} if frame.f_locals is frame.f_globals else frame.f_locals
    found = [item for name, value in (used | dict(local)).items() for item in within(name, value)]
    with mode.recorder.bookkeeping():
        for name, value in sorted(found, key=lambda item: item[0].count(".")):
            if isinstance(value, torch.nn.Module) and not mode.recorder.modules.knows(value):
                mode.add_module(value, name)
