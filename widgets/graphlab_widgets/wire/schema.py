"""All the data that the kernel sends to the page. scripts/wire.py writes its TypeScript types.

Python does the mathematics, so most numbers travel as text. A node is given by its index in
`Structure.nodes`, or in requests by its name. A position is a count of steps done.
"""

from typing import Literal, NamedTuple, TypedDict

from graphlab.analysis.diagnosis.finding import Remedy, Severity
from graphlab.analysis.gradcheck.results import Verdict
from graphlab.explain.steps import Line, Term

Colour = Literal["gradient", "value", "change", "time", "memory"]
Direction = Literal["right", "down"]
Control = Literal[
    "steps", "search", "view", "export", "predict", "strip",
    "inspector", "rules", "try", "findings", "breakdown", "flow", "table",
]  # fmt: skip
# The last three are a gradient on either side of the last swap of rules.
TensorPart = Literal["value", "gradient", "before", "after", "difference"]
Counted = Literal["NaN", "inf", "zero"]

MAX_TILE_CELLS = 300_000  # at one byte a cell, three parts stay under 1 MB
FULL_LEVEL, INF_LEVEL, NAN_LEVEL = 125, 126, 127  # see Tile.levels


class Options(TypedDict):
    """The explorer's public traits."""

    height: int
    direction: Direction
    colour: Colour | None
    predict: bool
    lecture: bool
    controls: list[Control]
    position: int
    selection: str | None


# The graph, which no swap or feed changes.


class Place(TypedDict):
    """A line of the user's code."""

    where: str  # as in "cell 3, line 2"
    code: str
    file: str
    line: int  # from 1, or 0 if there is none
    cell: int | None  # the execution count of its notebook cell
    cellText: str  # that cell as it ran, if it is known: other cells may have the same line


class OutputInfo(TypedDict):
    dtype: str  # the real one, which may be bfloat16
    shape: str  # as far as it is known before a run
    scalar: bool
    isLoss: bool
    isFloat: bool
    fixed: bool  # an argument that was used as a count
    hasGradient: bool


class NodeKind(TypedDict):
    """What many nodes have in common."""

    type: str
    title: str | None  # the op's sign or function; None if the node's name is the better heading
    labelled: bool  # whether the name shows beside the title
    leaf: bool
    isInput: bool
    literal: bool  # a number written in the code, such as the 2 in `2 * x`
    routes: bool  # a Switch, a Merge, or another op that only passes a tensor on
    runBy: str | None  # the library that runs it, if graphlab does not
    opaque: bool  # nothing can run it
    loops: list[int]  # the loops that it runs in, outermost first
    depth: int  # in how many of those it has a value per iteration: an Exit has one fewer
    outputs: list[OutputInfo]


class OutputRef(TypedDict):
    node: int
    output: int


class NodeInfo(TypedDict):
    name: str
    kind: int  # an index into Structure.kinds
    place: int  # an index into Structure.places
    inputs: list[OutputRef]
    controls: list[int]
    gradientOf: int | None  # in a backward graph, the node whose rule built this one


class LoopInfo(TypedDict):
    name: str
    parent: int | None


class Structure(TypedDict):
    nodes: list[NodeInfo]
    kinds: list[NodeKind]
    places: list[Place]
    loops: list[LoopInfo]  # outer loops first
    loss: str
    notes: list[str]


# One forward and backward pass.


class ArraySummary(NamedTuple):
    text: str
    size: float | None  # the Euclidean norm; 0 for integers; None if there is a NaN or an inf
    zeros: float | None  # the share of elements that are 0; not counted for a Contribution
    isNorm: bool = True  # whether the text is the norm, and not the elements
    listedNorm: str = ""  # the norm of finite floats whose elements the text lists; else ""
    measured: bool = True  # False inside a fused op that was not kept: then there is only the text
    onlyMinusInf: bool = False  # there is −inf, as in an attention mask, but no NaN or +inf


class ValueInfo(OutputRef):
    """One output in one iteration."""

    iteration: str  # "" outside a loop, "2,0" in an inner one
    shape: str
    scalar: bool
    computedAt: int  # the position from which it shows
    settledAt: int  # the position from which its gradient is complete
    value: ArraySummary | None  # None at the port that a Switch did not take
    gradient: ArraySummary | None
    bytes: int
    change: float  # by how much the last swap changed the gradient, as a share of its norm
    rows: int | None  # of a partition: how many rows went this way


class Contribution(TypedDict):
    """What a backward step sent to one input."""

    slot: int
    to: int  # an index into Numbers.values
    amount: ArraySummary | None  # None if it is the whole of that value's gradient
    total: ArraySummary | None  # the sum so far; likewise


class StepInfo(TypedDict):
    node: int
    iteration: tuple[int, ...]
    contributions: list[Contribution]
    skipped: list[int]  # of a Merge: the slots that it did not take


class RuleInfo(TypedDict):
    name: str | None
    note: str
    source: str
    startingCode: str
    typed: bool  # it was written in the editor, and so ends with the kernel
    choices: list[str]
    at: str | None  # the node or scope that it was chosen for; None if for the whole op type
    isExercise: bool  # the built-in rule is withheld, for a student to write
    nodesOfType: int


class RuleCode(TypedDict):
    code: str  # it makes a node's choice of rule again
    place: str  # the op type, and the node or scope, for which that was chosen


class Swap(TypedDict):
    """The rules that the last change replaced, and those that it put in force."""

    before: str
    after: str


class Numbers(TypedDict):
    revision: int  # it tells recordings apart, since a tensor can change while its summary does not
    values: list[ValueInfo]
    steps: list[StepInfo]  # those that the page can visit, forward ones first
    stepCount: int  # more than those, if a step failed or there are too many
    forwardSteps: int
    completed: int  # how many steps have results: all that can be visited, but a failed one
    milliseconds: list[float]  # by node
    swap: Swap | None  # if the last change was a swap of rules
    likeliestClass: int | None  # if the loss is a softmax or the like, whose sum is constant
    notes: list[str]
    rules: list[RuleInfo]
    ruleOf: list[int | None]  # by node, an index into `rules`


class Question(TypedDict):
    """Predict mode asks for a gradient, once a step has added its `parts` to the `earlier` sum."""

    of: str
    answer: float
    text: str
    earlier: float
    parts: list[float]
    upstream: float | None
    fromDigits: list[float]  # what comes out if one works from the rounded numbers on screen


class Explanations(TypedDict):
    """The arithmetic of consecutive steps, from the step `first` on."""

    revision: int
    first: int
    lines: list[list[Line]]
    questions: list[list[Question]]


class Problem(TypedDict):
    node: str
    message: str
    restorable: bool


class Limits(TypedDict):
    """Break where a NaN or an inf starts, or where a gradient's norm passes a limit."""

    nonFinite: bool
    above: float | None
    below: float | None


class EventInfo(TypedDict):
    """One thing that happened to the gradients in a run."""

    title: str
    reading: str
    details: str
    isBad: bool
    opens: int | None  # the number of the backward pass that it is, from 0


class RunInfo(TypedDict):
    events: list[EventInfo]
    shown: int  # the pass


class Status(TypedDict):
    run: RunInfo | None
    editable: bool
    canUndo: bool
    canRedo: bool
    printed: str  # by the rules, during the last change from the page
    lossChanged: bool
    problem: Problem | None
    notes: list[str]
    unfed: str  # a sentence on the inputs that have no value, or ""
    closed: list[str]  # fused nodes whose steps can be asked for
    breakNodes: list[str]
    breakPositions: list[int]
    limits: Limits


# Diagnosis.


class FaultyElement(TypedDict):
    node: str
    output: int
    index: tuple[int, ...]
    first: int  # where `values` and `gradients`, its neighbours along the last axis, start
    values: list[Term]
    gradients: list[Term]
    lines: list[list[Term]]  # the chain rule there


class FixInfo(TypedDict):
    description: str
    diff: str | None
    remedy: Remedy | None  # if it only chooses a rule


class FindingInfo(Place):
    kind: str
    severity: Severity
    operation: str
    title: str
    message: str
    fix: str
    position: int | None
    consequences: tuple[str, ...]
    reached: list[int]
    element: FaultyElement | None
    fixes: list[FixInfo] | None  # those that work; None until they are tried


class Diagnosis(TypedDict):
    headline: str
    coverage: list[str]  # which checks ran, and which could not
    findings: list[FindingInfo]


class GradientPart(TypedDict):
    name: str
    norm: str
    share: float | None  # None beside a NaN or an inf
    cosine: float | None  # to the sum of the other parts


class BreakdownInfo(TypedDict):
    title: str  # without parts, why there are none
    parts: list[GradientPart]


class CheckResult(TypedDict):
    verdict: Verdict | Literal["passed"]  # "passed" is for an exercise, checked beyond this node
    message: str


# The Try tab.


class PathInfo(TypedDict):
    nodes: list[str]
    factors: list[str]
    product: str


class PathSum(TypedDict):
    rows: list[PathInfo]
    sum: str
    gradient: str


class Slope(TypedDict):
    value: float | None
    text: str


class Curve(TypedDict):
    variable: str
    x: float
    y: float
    xText: str
    reach: float
    ys: list[float | None]  # the function, at even steps from x − reach to x + reach
    tangent: Slope
    claimed: Slope  # by the rule


class Trainable(TypedDict):
    name: str
    trained: bool


class Experiments(TypedDict):
    values: list[str] | None  # of a leaf that can be changed; empty if there are too many
    canNudge: bool
    paths: PathSum | str | None  # or why they are not listed
    curve: Curve | None
    leaves: list[Trainable]
    losses: list[float | None]
    lossText: str
    canReset: bool


class Nudge(TypedDict):
    leaf: str
    step: str
    gradient: str
    predicted: str
    change: str


# One tensor's elements.


class TensorQuery(TypedDict):
    node: str
    output: int
    position: int
    compare: bool  # ask for the gradient before and after the last swap, not for value and gradient


class HeatmapInfo(TypedDict):
    of: TensorPart
    shape: tuple[int, ...]
    rows: int
    columns: int
    block: tuple[int, int]  # how many rows and columns of the tensor one cell covers
    largest: float
    largestText: str
    texts: list[str] | None


class Heatmap(HeatmapInfo):
    cells: bytes  # little-endian float64


class TensorStats(TypedDict):
    dtype: str
    counts: dict[Counted, int]
    places: dict[Literal["NaN", "inf", "largest"], list[int]]
    low: str
    high: str
    bins: list[int]


class Outline(TypedDict):
    shape: list[int] | None
    iteration: tuple[int, ...]
    parts: dict[TensorPart, TensorStats]


class TileAxes(TypedDict):
    facets: int | None
    colours: int | None  # the axis of red, green and blue
    rows: int | None
    columns: int | None


class TileRequest(TypedDict):
    ranges: list[tuple[int, int]]  # a start and a stop along each axis
    axes: TileAxes
    block: tuple[int, int]
    scale: str  # "whole", "view" or "log"
    image: bool
    numbers: bool


class ColourScale(TypedDict):
    low: str
    high: str
    negative: bool
    floor: str | None  # the small end of a log scale


class Tile(TypedDict):
    of: TensorPart
    legend: ColourScale
    texts: list[str] | None
    levels: bytes  # an int8 up to ±FULL_LEVEL for each cell, by facet, colour, row and column


class ElementInfo(TypedDict):
    readings: list[Term]
    lines: list[list[Term]]


# An exported page.


class SavedHeatmap(HeatmapInfo, OutputRef):
    iteration: str
    base64: str  # of the cells


class SavedRuleSet(TypedDict):
    title: str
    numbers: Numbers
    explanations: Explanations
    status: Status
    heatmaps: list[SavedHeatmap]
    diagnosis: Diagnosis


class ExportedPage(TypedDict):
    structure: Structure
    ruleSets: list[SavedRuleSet]
    options: Options


# A training run. A cell of its heatmaps is an int16: a logarithm, or one of three signs.

CELL_NONE, CELL_ZERO, CELL_BAD, CELLS_PER_DECADE = -32768, -32767, 32767, 500


class RunCurve(TypedDict):
    """For each column, over its steps. None where no number is finite."""

    low: list[float | None]
    mean: list[float | None]
    high: list[float | None]


class RunFinding(TypedDict):
    severity: Severity
    step: int
    title: str
    where: str
    code: str
    message: str
    fix: str


class RunPicture(TypedDict):
    first: int  # the first step that is drawn
    steps: int
    width: int  # of a column, in steps
    layers: list[str]
    loss: RunCurve
    rate: RunCurve
    kept: list[int]
    findings: list[RunFinding]
    headline: str
    coverage: list[str]
