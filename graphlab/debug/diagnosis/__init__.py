"""Where a gradient went wrong, why, and what to do about it."""

from graphlab.debug.diagnosis.checks import diagnose
from graphlab.debug.diagnosis.finding import Finding, Remedy
from graphlab.debug.diagnosis.report import Report

__all__ = ["Finding", "Remedy", "Report", "diagnose"]
