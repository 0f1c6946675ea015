"""The main job, from start to end, on the digits notebook."""

import json
import re

import numpy as np
import pytest

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser


def shows_gradient_norm(node, array):
    digits = f"{np.linalg.norm(array):.3f}".rstrip("0").rstrip(".")
    expect(node).to_contain_text(re.compile(rf"‖∇‖ {re.escape(digits)}(\s|$)"))


def test_step_and_swap_relu_in_the_digits_notebook(lab, notebook):
    with notebook.beside("11-digits.ipynb"):
        notebook.run_all()
        assert notebook.run("print(gl.__file__)").startswith(str(lab.site))
        assert 0.85 < float(notebook.run("print(accuracy)")) < 1  # or it has learnt nothing
        dump = "[image.tolist(), params['W1'].tolist(), params['W2'].tolist(), digit]"
        printed = notebook.run(f"import json; print(json.dumps({dump}))")
        image, w1, w2, digit = map(np.array, json.loads(printed))

        # The backward pass by hand.
        z = image.ravel() @ w1
        at_hidden = w2[:, digit]
        at_z = {
            "default": at_hidden * (z > 0),
            "guided": at_hidden * (z > 0) * (at_hidden > 0),
            "deconvnet": at_hidden * (at_hidden > 0),
        }

        view = notebook.explorer(0)
        score = f"{np.maximum(z, 0) @ at_hidden:.3f}".rstrip("0")
        expect(view.node("score")).to_contain_text(score)
        shows_gradient_norm(view.node("image"), w1 @ at_z["default"])
        shows_gradient_norm(view.node("params.W1"), np.outer(image, at_z["default"]))

        view.click("Step back", 2)
        expect(view.root).to_contain_text("backward 3 of 5")
        expect(view.node("image")).to_contain_text("∇ …")
        expect(view.node("params.W1")).to_contain_text("∇ …")
        shows_gradient_norm(view.node("z"), at_z["default"])
        expect(view.strip).to_contain_text("1 if z > 0, else 0")
        view.click("Step forward")
        expect(view.strip).to_contain_text("pixelsᵀ @ ∇z")
        expect(view.strip).to_contain_text("(64 × 1) @ (1 × 48)")
        view.click("To start")
        expect(view.node("score")).not_to_contain_text(score)
        view.click("To end")

        view.node("hidden").click()
        for name in ("deconvnet", "guided"):
            view.picker.select_option(name)
            shows_gradient_norm(view.node("image"), w1 @ at_z[name])
            shows_gradient_norm(view.node("hidden"), at_hidden)
            expect(view.node("hidden")).to_contain_text(f"rule: {name}")
        assert notebook.run("print(lab.rules.active('Relu').name)") == "guided"

        view.write_rule("def leaky(op, grad):\n    return np.where(op.x > 0, grad, 0.5 * grad)")
        shows_gradient_norm(view.node("image"), w1 @ (at_hidden * np.where(z > 0, 1, 0.5)))
        expect(view.picker).to_have_value("leaky")
        view.click("Undo")
        shows_gradient_norm(view.node("image"), w1 @ at_z["guided"])

        view.click("Fit")
        view.node("image").click()
        expect(view.root.get_by_role("img", name="Heatmap of the value")).to_be_visible()
        heatmap = view.root.get_by_role("img", name="Heatmap of the gradient")
        pixels = heatmap.evaluate("c => [...c.getContext('2d').getImageData(0, 0, 8, 8).data]")
        strength = np.abs(w1 @ at_z["guided"])
        np.testing.assert_allclose(pixels[3::4], 255 * strength / strength.max(), atol=1)
