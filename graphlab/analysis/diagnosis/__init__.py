"""Where a gradient went wrong, why, and what to do about it."""

from graphlab.analysis.diagnosis.finding import Finding, Fix, Remedy
from graphlab.analysis.diagnosis.report import Report
from graphlab.analysis.diagnosis.running import diagnose

__all__ = ["Finding", "Fix", "Remedy", "Report", "diagnose"]
