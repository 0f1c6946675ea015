"""How soon the page answers, in real JupyterLab. Run with `python -m benchmarks.explorer`.

A time runs from the gesture to the end of the first frame that shows its result. The peer is a
plain ipywidgets button whose handler sets a label: the least that a trip to the kernel costs.
"""

import statistics
import tempfile
from pathlib import Path

from tests.browser.jupyterlab import Lab, Notebook, expect, jupyterlab

REPEATS = 20
SETUP = """
import ipywidgets, numpy as np, graphlab as gl

def stack(layers):
    graph, rng = gl.Graph(), np.random.default_rng(0)
    x = graph.placeholder("x", "float64", (8, 16), value=rng.random((8, 16)))
    w = graph.variable("w", np.eye(16) + rng.normal(size=(16, 16)) / 9999)
    for _ in range(layers):
        x = gl.ops.relu(x @ w)
    return gl.Debugger(graph, x.sum() * -2)

def scalars(w):
    for _ in range(16):
        w = np.tanh(w) * 1.1
    return w * w

button, label = ipywidgets.Button(description="peer"), ipywidgets.Label("0")
button.on_click(lambda _: setattr(label, "value", str(int(label.value) + 1)))
ipywidgets.VBox([button, label])
"""
GPT2 = """
import torch
from transformers import GPT2Config, GPT2LMHeadModel

ids = torch.randint(50257, (1, 32))
with gl.torch_options(progress=False):
    debugger = gl.Debugger(gl.from_torch(GPT2LMHeadModel(GPT2Config()).eval(), ids, labels=ids))
"""
HELPERS = """
window.painted = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
window.changed = (watched, ready = () => true) => new Promise((resolve) => {
    const all = { subtree: true, childList: true, characterData: true };
    new MutationObserver((_, self) => ready() && resolve(self.disconnect())).observe(watched, all);
});
0"""
GESTURE = """async ([control, watched, choice]) => {
    const [done, start] = [changed(watched), performance.now()];
    if (choice) {
        control.value = choice;
        control.dispatchEvent(new Event("change"));
    } else control.click();
    await done.then(painted);
    return performance.now() - start;
}"""
FIRST_PAINT = """() => {
    const drawn = changed(document.body, () => document.querySelector("[data-node]"));
    const start = performance.now();
    window.firstPaint = drawn.then(painted).then(() => performance.now() - start);
}"""
TOGGLE = """async (root) => {
    const [canvas, start] = [root.querySelector(".gl-canvas"), performance.now()];
    const before = canvas.firstChild;
    const done = changed(canvas, () => canvas.firstChild !== before);
    const scope = root.querySelector(".gl-scope");
    for (const type of ["pointerdown", "pointerup"])
        scope.dispatchEvent(new PointerEvent(type, { bubbles: true }));
    await done.then(painted);
    return performance.now() - start;
}"""
FRAMES = """async (root) => {
    const [viewport, times] = [root.querySelector(".gl-viewport"), []];
    for (let i = 0; i < 120; i++) {
        const move = i < 60 ? { deltaX: 30 } : { deltaY: i < 90 ? 8 : -8, ctrlKey: true };
        viewport.dispatchEvent(new WheelEvent("wheel", move));
        times.push(await new Promise(requestAnimationFrame));
    }
    return times.slice(1).map((time, i) => time - times[i]);
}"""
DRAG = """async ([value, watched]) => {
    const times = [];
    const observer = new MutationObserver(() => times.push(performance.now()));
    observer.observe(watched, { subtree: true, childList: true });
    const send = (type, clientX) =>
        value.dispatchEvent(new PointerEvent(type, { bubbles: true, clientX }));
    send("pointerdown", 0);
    for (let x = 1; x <= 180; x++) {
        send("pointermove", x);
        await new Promise(requestAnimationFrame);
    }
    send("pointerup", 180);
    observer.disconnect();
    return times.slice(1).map((time, i) => time - times[i]);
}"""
Rows = dict[str, list[float]]


def timings(control, watched, choices=(None,), repeats=REPEATS) -> list[float]:
    handles, times = [control.element_handle(), watched.element_handle()], []
    for i in range(repeats):
        control.page.wait_for_timeout(150)
        times.append(control.page.evaluate(GESTURE, [*handles, choices[i % len(choices)]]))
    return times


def opened(notebook: Notebook, name: str, rows: Rows):
    """The explorer of the kernel's `debugger`."""
    notebook.clear()
    notebook.page.evaluate(FIRST_PAINT)
    notebook.run("gl.explore(debugger)")
    rows[f"first paint, {name}"] = [notebook.page.evaluate("firstPaint")]
    notebook.page.wait_for_timeout(1500)
    return notebook.explorer(0)


def stacks(notebook: Notebook, rows: Rows) -> None:
    for ops in (100, 2000, 5000, 50_000):
        notebook.run(f"debugger = stack({ops // 2 - 1})")
        view = opened(notebook, f"{ops:,} ops", rows)
        rows[f"step, {ops:,} ops"] = timings(view.button("Step back"), view.strip)
        if ops == 100:
            view.click("To end")
            view.click("Step back")  # to the first ReLU, whose rule the inspector then shows
            rows["swap, 100 ops"] = timings(view.picker, view.node("matmul"), ("zero", "default"))
        elif ops == 2000:
            view.root.get_by_text("View", exact=True).click()
            view.click("Open all")
            expect(view.root.locator(".gl-scope")).to_have_count(0)
            print("With all open:", view.root.locator(".gl-notice").inner_text() or "Graphviz")
            notebook.page.wait_for_timeout(1500)
            rows["a frame of pan and zoom, 2,000 drawn"] = view.root.evaluate(FRAMES)
            rows["step, 2,000 drawn"] = timings(view.button("Step back"), view.strip)
        else:
            rows[f"open a scope, {ops:,} ops"] = [view.root.evaluate(TOGGLE) for _ in range(3)]


def teaching(lab: Lab, notebook: Notebook, rows: Rows) -> None:
    notebook.clear()
    view = notebook.explore("small = gl.explore(scalars, 0.5); small")
    value = view.node("w").locator(".gl-draggable").element_handle()
    rows["a repaint while dragging, 50 nodes"] = notebook.page.evaluate(DRAG, [value, value])
    expect(view.node("w")).to_contain_text("4.1")
    with tempfile.TemporaryDirectory() as folder, lab.browser.new_context() as context:
        file = Path(folder) / "page.html"
        notebook.run(f"small.to_html({str(file)!r})")
        print(f"The exported page of 50 nodes has {file.stat().st_size / 1e6:.2f} MB.")
        notebook.clear()
        times = rows["open its exported page"] = []
        for _ in range(5):
            page = context.new_page()
            page.wait_for_timeout(1000)  # for the new tab's own process to start
            page.goto(file.as_uri())
            drawn = "document.querySelector('[data-node]') && performance.now()"
            times.append(page.wait_for_function(drawn).json_value())
            page.close()


def main() -> None:
    with jupyterlab() as lab, lab.notebook() as notebook:
        page = notebook.page
        page.evaluate(HELPERS)
        notebook.run(SETUP)
        peer = timings(page.get_by_role("button", name="peer"), page.locator(".widget-label").last)
        rows = {"ipywidgets round trip": peer}

        before = sum(notebook.received)
        notebook.run("for i in range(10): display(gl.explore(np.tanh, i / 10))")
        notebook.explorer(9)
        sent = sum(notebook.received) - before
        bundle = (lab.site / "graphlab_widgets/static/explorer.js").stat().st_size
        print(f"Ten explorers sent {sent / 1e6:.2f} MB: {sent / bundle:.2f} times the bundle.")

        teaching(lab, notebook, rows)
        stacks(notebook, rows)
        notebook.run(GPT2)
        before = sum(notebook.received)
        view = opened(notebook, "GPT-2 small", rows)
        print(f"Opening GPT-2 small sent {(sum(notebook.received) - before) / 1e6:.2f} MB.")
        rows["open a scope, GPT-2 small"] = [view.root.evaluate(TOGGLE) for _ in range(3)]

    print(f"{'':38}   median   slowest  against the round trip")
    for name, times in rows.items():
        median = statistics.median(times)
        ratio = median / statistics.median(peer)
        print(f"{name:38}{median:6.0f} ms {max(times):6.0f} ms {ratio:6.1f}x")


if __name__ == "__main__":
    main()
