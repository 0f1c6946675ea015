"""From a double click on a 100 MB ONNX file to its graph. Run with `python -m benchmarks.opening`.

Every opening starts a kernel, and runs in real JupyterLab on the wheel. The peer is the least that
a viewer with a kernel can do: open a notebook and run `onnx.load` in it. The target is 6 s.
"""

import statistics
import time

import numpy as np
import onnx

from tests.browser.jupyterlab import jupyterlab

REPEATS = 5
BLOCKS, WIDTH = 96, 512
NO_KERNEL = "[...jupyterapp.serviceManager.sessions.running()].length === 0"


def residual_network() -> onnx.ModelProto:
    make, rng = onnx.helper, np.random.default_rng(0)
    nodes, weights, x = [], [], "x"
    for block in range(BLOCKS):
        w, b, z, a, y = (f"/blocks.{block}/{name}" for name in "wbzay")
        for name, shape in ((w, (WIDTH, WIDTH)), (b, (WIDTH,))):
            values = rng.standard_normal(shape, np.float32) / WIDTH
            weights.append(onnx.numpy_helper.from_array(values, name))
        for op_type, inputs, result in (
            ("Gemm", [x, w, b], z),
            ("Relu", [z], a),
            ("Add", [x, a], y),
        ):
            nodes.append(make.make_node(op_type, inputs, [result], name=result))
        x = y
    ends = [[make.make_tensor_value_info(n, onnx.TensorProto.FLOAT, [8, WIDTH])] for n in ("x", x)]
    return make.make_model(make.make_graph(nodes, "residual", *ends, weights))


def timings(window, name, wait) -> list[float]:
    times = []
    for _ in range(REPEATS):
        window.page.get_by_text(name, exact=True).first.hover()
        start = time.perf_counter()
        window.double_click(name)
        wait()
        times.append(time.perf_counter() - start)
        window.close_all()
        window.page.evaluate("jupyterapp.serviceManager.sessions.shutdownAll().catch(() => {})")
        window.page.wait_for_function(NO_KERNEL)
        window.page.wait_for_timeout(1000)
    return times


def main() -> None:
    with jupyterlab() as lab:
        model = residual_network()
        folder = lab.folder / "models"
        folder.mkdir()
        for name in ("alone", "fed"):
            onnx.save(model, folder / f"{name}.onnx")
        np.savez(folder / "fed.npz", x=np.ones((8, WIDTH), np.float32))
        (lab.folder / lab.new_notebook()).rename(folder / "peer.ipynb")
        with lab.window(folder.name) as window:

            def load():
                window.wait_for_kernel()
                window.run("import onnx; model = onnx.load('alone.onnx')")

            def drawn():
                window.explorers.locator("[data-node]").first.wait_for()

            rows = {
                "a notebook and onnx.load": timings(window, "peer.ipynb", load),
                "the structure": timings(window, "alone.onnx", drawn),
                "with values and gradients": timings(window, "fed.onnx", drawn),
            }

    print(f"{model.ByteSize() / 1e6:.0f} MB, {len(model.graph.node)} nodes")
    print(f"{'':26} median  slowest  against the peer")
    peer = statistics.median(rows["a notebook and onnx.load"])
    for name, times in rows.items():
        median = statistics.median(times)
        print(f"{name:26}{median:5.1f} s {max(times):6.1f} s {median / peer:6.1f}x")


if __name__ == "__main__":
    main()
