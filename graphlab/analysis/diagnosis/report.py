"""What a diagnosis found, and what it looked at."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape
from typing import Any

from graphlab.analysis.diagnosis.finding import LOOP_KINDS, SEVERITIES, Finding, Fix
from graphlab.core.errors import DiagnosisError, GraphlabError
from graphlab.explain.tables import counted

# Text keeps the page's own colour, and these show on light and on dark.
_COLOURS = {"error": "#e0409a", "warning": "#d97a16", "note": "#8a8f98"}


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """The result of `gl.diagnose`."""

    findings: tuple[Finding, ...]
    """Errors, then warnings, then notes; a cause before what it could have caused."""
    checked: tuple[str, ...]
    """The kinds of fault that were looked for."""
    unchecked: Mapping[str, str]
    """The kinds that could not be, or not everywhere, each with the reason."""
    error: GraphlabError | None = None
    """The failure that ended the recording early, if any."""
    inapplicable: Mapping[str, str] = field(default_factory=dict)
    """The kinds for which there was nothing to look at, each with the reason."""
    caveat: str = ""
    """Why a lack of findings would mean nothing, as of a watch that saw no step."""

    def raise_for_errors(self, *, warnings: bool = False) -> None:
        """Raise `DiagnosisError` if a finding is an error, or if the recording ended early.
        With `warnings`, a warning counts too."""
        failing = SEVERITIES[: 2 if warnings else 1]
        if (
            self.error
            or (self.caveat and warnings)
            or any(finding.severity in failing for finding in self.findings)
        ):
            raise DiagnosisError(str(self)) from self.error

    def to_dict(self) -> dict[str, Any]:
        """As plain JSON data."""
        return {
            "findings": [finding.to_dict() for finding in self.findings],
            "checked": list(self.checked),
            "unchecked": dict(self.unchecked),
            "inapplicable": dict(self.inapplicable),
            "error": str(self.error) if self.error else None,
            "caveat": self.caveat or None,
        }

    def headline(self) -> str:
        counts = Counter(finding.severity for finding in self.findings)
        found = ", ".join(counted(counts[name], name) for name in SEVERITIES if counts[name])
        if self.error:
            return f"{found}{'. ' * bool(found)}The recording ended early: {self.error}"
        if self.caveat:
            return f"{found}{'. ' * bool(found)}{self.caveat}"
        if not found and self.unchecked:
            return f"No findings, but {counted(len(self.unchecked), 'kind')} could not be checked."
        return f"{found or 'No findings'}."

    def coverage(self) -> list[str]:
        lines = [f"Checked: {', '.join(self.checked)}."] if self.checked else []
        for reason in dict.fromkeys(self.unchecked.values()):
            kinds = [kind for kind, why in self.unchecked.items() if why == reason]
            lines.append(f"Not checked: {', '.join(kinds)}. {reason}")
        for kind, reason in self.inapplicable.items():
            lines.append(f"Does not apply: {kind}. {reason}")
        if self.checked and LOOP_KINDS[0] not in (*self.checked, *self.unchecked):
            lines.append("Not examined: other batches, and the training loop, which gl.Watch sees.")
        return lines

    def __str__(self) -> str:
        return "\n\n".join([self.headline(), *map(str, self.findings), "\n".join(self.coverage())])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        coverage = "<br>".join(map(escape, self.coverage()))
        return (
            '<div class="tex2jax_ignore mathjax_ignore" '
            'style="max-width:60em;line-height:1.5;text-align:left">'
            f"<b>{escape(self.headline())}</b>{''.join(map(_as_html, self.findings))}"
            f'<div style="opacity:.75;font-size:.9em;margin-top:.5em">{coverage}</div></div>'
        )


class Reporting:
    """Something that gathers findings as it goes."""

    @property
    def report(self) -> Report:
        raise NotImplementedError


def _fix_as_html(fix: Fix) -> str:
    said = f"<code>{escape(fix.description)}</code>" if fix.is_rule else escape(fix.description)
    diff = f'<pre style="margin:0">{escape(fix.diff)}</pre>' if fix.diff else ""
    return f"<b>Try:</b> {said}{diff}"


def _as_html(finding: Finding) -> str:
    line = f" <code>{escape(finding.source.text)}</code>" if finding.source.text else ""
    items = "".join(f"<li>{escape(text)}</li>" for text in finding.consequences)
    parts = [
        f"<b>{escape(finding.title)}</b> "
        f'<span style="opacity:.75">{finding.severity} · {finding.kind}</span>',
        f'<span style="opacity:.75">{escape(str(finding.source))}</span>{line}',
        escape(finding.message),
        f'<ul style="margin:0">{items}</ul>' if items else "",
        f"<b>Fix:</b> {escape(finding.fix)}",
        *map(_fix_as_html, finding.fixes_at_hand or ()),
    ]
    style = f"border-left:4px solid {_COLOURS[finding.severity]};margin:.7em 0;padding:0 .8em"
    return f'<div style="{style}">{"".join(f"<div>{part}</div>" for part in parts if part)}</div>'
