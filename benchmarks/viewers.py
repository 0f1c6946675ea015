"""From GPT-2 small as a PyTorch module to a picture, beside torchvista and Model Explorer.

Neither of those shows numbers, so neither runs a backward pass. Model Explorer draws with WebGL
behind a server of its own, so its time ends when the graph that it would send is ready.

They go in a folder of their own, since torchvista installs a package called `tests`:

    pip install --target FOLDER torchvista ai-edge-model-explorer
    python -m benchmarks.viewers FOLDER
"""

import sys
import time
from pathlib import Path

from tests.browser.jupyterlab import jupyterlab

SETUP = """
import dataclasses, json, torch, torchvista, graphlab as gl
from model_explorer.consts import DEFAULT_SETTINGS
from model_explorer.pytorch_exported_program_adapter_impl import PytorchExportedProgramAdapterImpl
from transformers import GPT2Config, GPT2LMHeadModel

model = GPT2LMHeadModel(GPT2Config(use_cache=False)).eval()
ids = torch.randint(50257, (1, 32))
with gl.torch_options(progress=False):
    gl.Explorer(torch.nn.ReLU(), torch.ones(1))  # so that no one's imports are timed
"""
GRAPHLAB = """
with gl.torch_options(progress=False):
    display(gl.explore(model, ids, labels=ids))
"""
MODEL_EXPLORER = """
program = torch.export.export(model, (ids,))
graphs = PytorchExportedProgramAdapterImpl(program, DEFAULT_SETTINGS).convert()["graphs"]
print(len(json.dumps([dataclasses.asdict(graph) for graph in graphs])))
"""
VIEWERS = {
    "graphlab": (GRAPHLAB, "[data-node]"),
    "torchvista": ("torchvista.trace_model(model, ids)", ".jp-OutputArea svg text"),
    "Model Explorer": (MODEL_EXPLORER, None),
}


def main() -> None:
    with jupyterlab() as lab, lab.notebook() as notebook:
        notebook.run(f"import sys; sys.path.append({str(Path(sys.argv[-1]).resolve())!r})")
        notebook.run(SETUP)
        for name, (code, drawn) in VIEWERS.items():
            notebook.clear()
            before, start = sum(notebook.received), time.perf_counter()
            printed = notebook.run(code)
            if drawn:
                notebook.page.locator(drawn).first.wait_for(state="attached")
            sent = sum(notebook.received) - before if drawn else int(printed.split()[-1])
            print(f"{name:16}{time.perf_counter() - start:6.1f} s {sent / 1e6:6.2f} MB")


if __name__ == "__main__":
    main()
