"""An explorer as one HTML file that needs no kernel and no network. js/src/recorded.ts reads it."""

import base64
import gzip
import html
import json
from collections.abc import Mapping
from typing import Any

from graphlab.autodiff.registry import GradientRegistry
from graphlab.core.errors import RuleError
from graphlab.debug.debugger import Debugger
from graphlab.debug.recording import Recording
from graphlab.runtime.visits import tensor_of
from graphlab_widgets.bundle import read_static
from graphlab_widgets.requests.findings import diagnosis_of
from graphlab_widgets.requests.heatmap import MOST_CELLS, heatmap
from graphlab_widgets.wire.numbers import Numbers
from graphlab_widgets.wire.structure import Json, structure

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
bundle.renderRecorded(document.querySelector("div"), JSON.parse(data));
</script>
<!-- Made with graphlab (MIT licence). It bundles:
{licences}
-->
</html>
"""


def page(debugger: Debugger, options: Json, rule_sets: RuleSets | None) -> str:
    live = debugger.recording()
    wanted = {"": {}} if rule_sets is None else rule_sets
    if not isinstance(wanted, Mapping) or not wanted:
        raise RuleError('Give rules as a dict by title, such as {"guided": {"Relu": "guided"}}.')
    recorded, first = [], None
    for title, rules in wanted.items():
        twin = debugger.twin(_registry(rules, debugger))
        numbers = Numbers(twin.recording(), first)
        first = first or numbers
        recorded.append({"title": str(title), **_recorded(twin, numbers, len(wanted))})
    data: Json = {"structure": structure(live.plan), "ruleSets": recorded, "options": options}
    _forget_folders(data)
    return _PAGE.format(
        title=html.escape(f"Backpropagation from {debugger.loss.label}"),
        code=_packed(read_static("recorded.js")),
        worker=_packed(read_static("layout-worker.js")),
        data=_packed(json.dumps(data, allow_nan=False, separators=(",", ":"))),
        licences=html.escape(read_static("third-party-licenses.txt"), quote=False),
    )


def _forget_folders(data: Json) -> None:
    """A page is handed to others, and the paths on its author's machine are not theirs to see."""
    findings = [finding for one in data["ruleSets"] for finding in one["diagnosis"]["findings"]]
    for place in (*data["structure"]["sources"], *findings):
        place.update(file="", source=None)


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


def _recorded(debugger: Debugger, numbers: Numbers, sets: int) -> Json:
    recording = numbers.recording
    heatmaps, notes = _heatmaps(numbers, _HEATMAP_BYTES // sets)
    steps = range(max(numbers.length - _MOST_EXPLAINED, 0), numbers.length)
    if steps.start:
        notes.append(f"This page has the arithmetic of the last {_MOST_EXPLAINED:,} steps only.")
    failed = None if recording.plan.unfed else recording.failed
    return {
        "numbers": {**numbers.data, "notes": numbers.data["notes"] + notes},
        "explanations": numbers.explanations(steps, with_questions=True),
        "problem": failed and {"node": failed.name, "message": str(recording.error)},
        "heatmaps": heatmaps,
        "diagnosis": diagnosis_of(debugger),
    }


def _heatmaps(numbers: Numbers, budget: int) -> tuple[Json, list[str]]:
    """By node, output and iteration. The smallest tensors get theirs first."""
    recording: Recording = numbers.recording
    values, found, cut, left_out = recording.values, dict[str, Any](), False, 0
    keys = [k for k in recording.forward.computed_at if k in values and values[k].ndim]
    keys = [key for key in keys if tensor_of(key).operation in numbers.number]
    for key in sorted(keys, key=lambda key: values[key].size):
        if budget < 0:
            left_out += 1
            continue
        tensor, maps = tensor_of(key), []
        for of, array in (("value", values[key]), ("gradient", recording.gradients.get(key))):
            if array is not None and array.size:
                description, cells = heatmap(array, recording.backend)
                maps.append([{"of": of, **description}, base64.b64encode(cells).decode()])
                cut, budget = cut or max(description["block"]) > 1, budget - len(cells) - 200
        iteration = ",".join(map(str, key[1])) if isinstance(key, tuple) else ""
        found[f"{numbers.number[tensor.operation]} {tensor.index} {iteration}"] = maps
    notes = [f"Large tensors are cut down to {MOST_CELLS} × {MOST_CELLS} cells here."] * cut
    if left_out:
        notes.append(f"To keep this page small, the {left_out:,} largest show only their norms.")
    return found, notes


def _packed(text: str) -> str:
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()
