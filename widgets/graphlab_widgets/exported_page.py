"""An explorer as one HTML file that needs no kernel and no network. js/src/exported.ts runs it."""

import base64
import gzip
import html
from collections.abc import Mapping
from typing import Any

from graphlab.autodiff.registry import GradientRegistry
from graphlab.core.errors import RuleError
from graphlab.core.unkept import is_unkept
from graphlab.debug.debugger import Debugger
from graphlab.runtime.visits import tensor_of
from graphlab_widgets.bundle import read_static
from graphlab_widgets.requests.findings import diagnosis_of
from graphlab_widgets.requests.heatmap import MOST_CELLS, heatmap
from graphlab_widgets.wire.numbers import Encoder, iteration_text
from graphlab_widgets.wire.schema import (
    ExportedPage,
    Options,
    SavedHeatmap,
    SavedRuleSet,
    TensorPart,
)
from graphlab_widgets.wire.serialize import as_columns
from graphlab_widgets.wire.status import read_only_status
from graphlab_widgets.wire.structure import structure

RuleSets = Mapping[str, GradientRegistry | Mapping[str, str]]
_MOST_EXPLAINED = 5000  # steps
_HEATMAP_BYTES = 4_000_000

# Scripts and data are gzip in base64, where no name can end a tag.
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<body style="margin:0">
<div></div>
<script type="text/plain">{code}</script>
<script type="text/plain">{worker}</script>
<script type="text/plain">{data}</script>
<script type="module">
const unpack = (text) => {{
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).text();
}};
const packed = [...document.querySelectorAll("script[type='text/plain']")];
const [code, worker, data] = await Promise.all(packed.map((script) => unpack(script.text)));
globalThis.LAYOUT_WORKER = worker;
const bundle = await import(URL.createObjectURL(new Blob([code], {{ type: "text/javascript" }})));
bundle.render(document.querySelector("div"), data);
</script>
<!-- Made with graphlab (MIT licence). It bundles:
{licences}
-->
</html>
"""


def exported_page(
    debugger: Debugger, options: Options, notes: list[str], rule_sets: RuleSets | None
) -> str:
    live = debugger.recording()
    wanted = {"": {}} if rule_sets is None else rule_sets
    if not isinstance(wanted, Mapping) or not wanted:
        raise RuleError('Give rules as a dict by title, such as {"guided": {"Relu": "guided"}}.')
    saved, first = [], None
    for title, rules in wanted.items():
        twin = debugger.twin(_registry(rules, debugger))
        encoder = Encoder(twin.recording(), first, first.recording if first else None)
        first = first or encoder
        saved.append(_saved(str(title), twin, encoder, notes, _HEATMAP_BYTES // len(wanted)))
    data: ExportedPage = {"structure": structure(live.plan), "ruleSets": saved, "options": options}
    _forget_folders(data)
    return _PAGE.format(
        title=html.escape(f"Backpropagation from {live.plan.loss_label}"),
        code=_packed(read_static("exported.js")),
        worker=_packed(read_static("layout-worker.js")),
        data=_packed(as_columns(data)),
        licences=html.escape(read_static("third-party-licenses.txt"), quote=False),
    )


def _forget_folders(data: ExportedPage) -> None:
    """A page is handed to others, and the paths on its author's machine are not theirs to see."""
    findings = [finding for one in data["ruleSets"] for finding in one["diagnosis"]["findings"]]
    for place in (*data["structure"]["places"], *findings):
        place["file"] = place["cellText"] = ""


def _registry(rules: Any, debugger: Debugger) -> GradientRegistry:
    if isinstance(rules, GradientRegistry):
        return rules
    if not isinstance(rules, Mapping):
        raise RuleError(
            'A rule set is a GradientRegistry or a dict such as {"Relu": "guided"}, '
            f"not {rules!r}."
        )
    registry = GradientRegistry(debugger.rules)
    for op_type, name in rules.items():
        registry.use(op_type, name)
    return registry


def _saved(
    title: str, debugger: Debugger, encoder: Encoder, notes: list[str], budget: int
) -> SavedRuleSet:
    numbers, status = encoder.numbers(), read_only_status(encoder.recording, notes)
    heatmaps, left_out = _heatmaps(encoder, budget)
    steps = range(max(encoder.length - _MOST_EXPLAINED, 0), encoder.length)
    if steps.start:
        left_out.append(f"This page has the arithmetic of the last {_MOST_EXPLAINED:,} steps only.")
    numbers["notes"] += left_out
    if status["problem"]:
        status["problem"]["restorable"] = False
    return {
        "title": title,
        "numbers": numbers,
        "explanations": encoder.explanations(steps, with_questions=True),
        "status": {**status, "unfed": ""},  # its offer of random inputs needs a kernel
        "heatmaps": heatmaps,
        "diagnosis": diagnosis_of(debugger),
    }


def _heatmaps(encoder: Encoder, budget: int) -> tuple[list[SavedHeatmap], list[str]]:
    """As many as fit in this many bytes, smallest tensors first; and notes on what is missing."""
    recording, number = encoder.recording, encoder.number
    values, found, cut, left_out = recording.values, list[SavedHeatmap](), False, 0
    keys = [k for k in recording.forward.computed_at if k in values and values[k].ndim]
    keys = [key for key in keys if tensor_of(key).operation in number]
    for key in sorted(keys, key=lambda key: values[key].size):
        if budget < 0:
            left_out += 1
            continue
        node, output = number[tensor_of(key).operation], tensor_of(key).index
        arrays: dict[TensorPart, Any] = {
            "value": values[key],
            "gradient": recording.gradients.get(key),
        }
        for of, array in arrays.items():
            if array is not None and array.size and not is_unkept(array):
                info, cells = heatmap(of, array, recording.backend)
                text, iteration = base64.b64encode(cells).decode(), iteration_text(key)
                found.append(
                    {**info, "node": node, "output": output, "iteration": iteration, "base64": text}
                )
                cut, budget = cut or max(info["block"]) > 1, budget - len(cells) - 200
    notes = [f"Large tensors are cut down to {MOST_CELLS} × {MOST_CELLS} cells here."] * cut
    if left_out:
        notes.append(f"To keep this page small, the {left_out:,} largest show only their norms.")
    return found, notes


def _packed(text: str) -> str:
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()
