"""What a check is given: a recording, and all that is worked out of it for several checks."""

from functools import cached_property

from graphlab.analysis.diagnosis.evidence import Evidence
from graphlab.analysis.diagnosis.examples import Labels, batch_inputs
from graphlab.analysis.diagnosis.finding import Finding
from graphlab.analysis.diagnosis.flow import Flow
from graphlab.analysis.diagnosis.probabilities import Probability, probabilities_in
from graphlab.analysis.diagnosis.terms import Terms
from graphlab.debug.debugger import Debugger


class Case:
    """Use it inside `backend.computing()`."""

    def __init__(self, debugger: Debugger) -> None:
        self.debugger, self.evidence = debugger, Evidence(debugger)
        self.findings: list[Finding] = []
        """Those of the checks so far."""
        self.unchecked: dict[str, str] = {}
        """The kinds that could not be looked for, each with the reason."""
        self.inapplicable: dict[str, str] = {}
        """Likewise, those for which this graph has nothing to look at."""

    @cached_property
    def flow(self) -> Flow:
        return Flow(self.evidence)

    @cached_property
    def terms(self) -> Terms:
        return Terms(self.evidence, self.flow)

    @cached_property
    def examples(self) -> Labels:
        return Labels(self.evidence, batch_inputs(self.evidence))

    @cached_property
    def probabilities(self) -> list[Probability]:
        return list(probabilities_in(self.evidence))
