"""Remakes the pictures in docs/images from real JupyterLab. Run with `make screenshots`."""

import io

from PIL import Image

from tests.browser.jupyterlab import ROOT, ExplorerView, jupyterlab

IMAGES = ROOT / "docs/images"
NEURON = """
import numpy as np, graphlab as gl

def loss(w, x, b, y):
    z = w * x + b
    p = gl.ops.sigmoid(z)
    error = p - y
    return np.square(error)

gl.Explorer(loss, w=2.0, x=-1.0, b=3.0, y=0.0, height=320)
"""


LOOP = """
def grow(start, rate):
    return gl.ops.while_loop(lambda x: x < 10, lambda x: x * rate, start)

gl.Explorer(grow, 2.0, 2.0, height=340)
"""


MODEL = """
import torch

class Twins(torch.nn.Module):
    def __init__(self):
        super().__init__()
        layers = [torch.nn.TransformerEncoderLayer(8, 2, 16, 0) for _ in range(6)]
        self.blocks = torch.nn.Sequential(*layers)

    def forward(self, pairs):
        left, right = self.blocks(pairs[None]).chunk(2, 1)
        total = (left - right).square().sum(-1)
        near = total.sqrt()
        return (4 - near).mean()

torch.manual_seed(0)
pairs = torch.randn(8, 8)
pairs[6] = pairs[2]
gl.explore(Twins(), pairs)
"""


def picture(view: ExplorerView) -> Image.Image:
    view.root.page.mouse.move(0, 0)
    view.root.page.wait_for_timeout(600)
    return Image.open(io.BytesIO(view.root.screenshot())).convert("RGB")


def main() -> None:
    IMAGES.mkdir(exist_ok=True)
    with jupyterlab() as lab:
        with lab.notebook(scale=1.5) as notebook:
            notebook.command("application:toggle-left-area")
            notebook.page.set_viewport_size({"width": 1280, "height": 900})
            view = notebook.explore(NEURON.strip())
            view.click("Step back", 5)
            frames = []
            for _ in range(5):
                view.click("Step forward")
                frames.append(picture(view))
            view.click("Step back", 2)
            view.write_rule("def steeper(op, grad):\n    return 2 * grad * op.y * (1 - op.y)")
            view.click("Close editor")
            frames.append(picture(view))
            view.click("To end")
            frames.append(picture(view))
            notebook.clear()
            view = notebook.explore(LOOP.strip())
            view.click("Step back", 8)
            picture(view).save(IMAGES / "loop.png", optimize=True)
            notebook.clear()
            view = notebook.explore(MODEL.strip())
            view.root.get_by_role("tab", name="Findings").click()
            view.root.locator(".gl-finding").first.click()
            picture(view).save(IMAGES / "finding.png", optimize=True)
        # It starts at the sigmoid's step, which is also what shows where animation does not.
        first, *rest = frames[2:] + frames[:2]
        first.save(IMAGES / "neuron.gif", save_all=True, append_images=rest, duration=2200, loop=0)

        with lab.notebook("22-catch-a-nan.ipynb", scale=1.5) as notebook:
            notebook.command("application:toggle-left-area")
            notebook.page.set_viewport_size({"width": 1280, "height": 1100})
            notebook.run_all()
            notebook.page.locator(".graphlab-watch").first.screenshot(path=IMAGES / "watch.png")

        with lab.notebook("11-digits.ipynb", scale=1.5) as notebook:
            notebook.command("application:toggle-left-area")
            notebook.page.set_viewport_size({"width": 1280, "height": 900})
            notebook.run_all()
            notebook.set_theme("Dark")
            view = notebook.explorer(0)
            view.node("hidden").click()
            view.picker.select_option("guided")
            view.click("Step back", 2)
            picture(view).save(IMAGES / "digits-dark.png", optimize=True)


if __name__ == "__main__":
    main()
