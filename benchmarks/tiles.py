"""What the tensor viewer sends for GPT-2 small's 50,257 × 768 embedding and its gradient.

It runs in real JupyterLab, on random weights, and counts every byte that reaches the browser. A
time runs from the gesture to the kernel's last answer. Run with `python -m benchmarks.tiles`.
"""

import time

from tests.browser.jupyterlab import expect, jupyterlab

TARGET = 1e6  # bytes a tile
TENSOR = 2 * 50_257 * 768 * 4  # bytes of the value and the gradient
MODEL = """
import torch, graphlab as gl
from transformers import GPT2Config, GPT2LMHeadModel

ids = torch.randint(50257, (1, 32))
with gl.torch_options(progress=False):
    graph = gl.from_torch(GPT2LMHeadModel(GPT2Config()).eval(), input_ids=ids, labels=ids)
lab = gl.explore(graph)
lab.selection = graph.variables["transformer.wte.weight"].operation.name
lab
"""


def main() -> None:
    with jupyterlab() as lab, lab.notebook() as notebook:
        page, view = notebook.page, notebook.explore(MODEL)
        expect(view.inspector.locator("canvas")).to_have_count(2)
        viewer = view.root.get_by_role("dialog", name="Tensor viewer")

        def fill_a_large_screen() -> None:
            page.set_viewport_size({"width": 2560, "height": 1440})
            page.keyboard.press("f")

        def compare() -> None:
            notebook.run("lab.rules.use('Tanh', 'zero')")
            viewer.get_by_role("button", name="Before and after").click()

        gestures = {
            "open": lambda: view.click("Open tensor viewer"),
            "zoom in": lambda: page.keyboard.press("+"),
            "zoom to numbers": lambda: page.keyboard.press("Enter"),
            "go to the last row": lambda: page.keyboard.press("End"),
            "whole again": lambda: page.keyboard.press("0"),
            "fill 2,560 × 1,440": fill_a_large_screen,
            "swap a rule, and compare": compare,
        }
        largest = 0
        print(f"{'':26}largest message     in all   time")
        for name, gesture in gestures.items():
            notebook.received.clear()
            start = time.perf_counter()
            gesture()
            page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
            expect(viewer.get_by_role("application")).to_have_attribute("aria-busy", "false")
            seconds, sizes = time.perf_counter() - start, notebook.received
            largest = max(largest, *sizes)
            print(f"{name:26}{max(sizes) / 1e3:12.0f} kB{sum(sizes) / 1e3:8.0f} kB{seconds:6.2f} s")
    print(
        f"The largest was {largest / TARGET:.2f} of the 1 MB target, "
        f"and 1/{TENSOR / largest:.0f} of the two tensors."
    )


if __name__ == "__main__":
    main()
