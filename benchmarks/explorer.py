"""How soon the page answers, in real JupyterLab. Run with `python -m benchmarks.explorer`.

A time runs from the gesture to the end of the first frame that shows its result. The peer is a
plain ipywidgets button whose handler sets a label: the least that a trip to the kernel costs.
"""

import statistics

from tests.browser.jupyterlab import jupyterlab

REPEATS = 30
MODEL = """
def model(x, w):
    for _ in range({layers}):
        x = gl.ops.relu(x @ w)
    return x.sum() * -2

rng = np.random.default_rng(0)
gl.explore(model, rng.random((8, 16)), np.eye(16) + rng.normal(size=(16, 16)) / 99)
"""
BUTTON = """
button, label = ipywidgets.Button(description="peer"), ipywidgets.Label("0")
button.on_click(lambda _: setattr(label, "value", str(int(label.value) + 1)))
ipywidgets.VBox([button, label])
"""
TIME_GESTURE = """async ([control, watched, choice]) => {
    const changed = new Promise((resolve) => {
        const all = { subtree: true, childList: true, characterData: true };
        new MutationObserver((_, self) => resolve(self.disconnect())).observe(watched, all);
    });
    const start = performance.now();
    if (choice) {
        control.value = choice;
        control.dispatchEvent(new Event("change"));
    } else control.click();
    await changed;
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    return performance.now() - start;
}"""


def timings(control, watched, choices=(None,)) -> list[float]:
    handles, times = [control.element_handle(), watched.element_handle()], []
    for i in range(REPEATS):
        control.page.wait_for_timeout(150)
        times.append(control.page.evaluate(TIME_GESTURE, [*handles, choices[i % len(choices)]]))
    return times


def main() -> None:
    with jupyterlab() as lab, lab.notebook() as notebook:
        notebook.run("import ipywidgets, numpy as np, graphlab as gl")
        notebook.run(BUTTON)
        page = notebook.page
        peer = timings(page.get_by_role("button", name="peer"), page.locator(".widget-label").last)
        rows = {"ipywidgets round trip": peer}

        before = sum(notebook.received)
        notebook.run("for i in range(10): display(gl.explore(np.tanh, i / 10))")
        notebook.explorer(9)
        sent = sum(notebook.received) - before
        bundle = (lab.site / "graphlab_widgets/static/explorer.js").stat().st_size

        for layers in (48, 498):
            notebook.clear()
            view = notebook.explore(MODEL.format(layers=layers))
            nodes = view.root.locator("[data-node]").count()
            view.click("Step back", 1)  # to the first ReLU, whose rule the inspector then shows
            swap = timings(view.picker, view.node("matmul"), ("zero", "default"))
            rows[f"swap, {nodes} nodes"] = swap
            rows[f"step, {nodes} nodes"] = timings(view.button("Step back"), view.strip)

    print(f"{'':24}  median  slowest  against the round trip")
    for name, times in rows.items():
        median = statistics.median(times)
        ratio = median / statistics.median(peer)
        print(f"{name:24}{median:5.0f} ms {max(times):5.0f} ms {ratio:6.1f}x")
    print(f"Ten explorers sent {sent / 1e6:.2f} MB: {sent / bundle:.2f} times the bundle.")


if __name__ == "__main__":
    main()
