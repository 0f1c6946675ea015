"""Checking each node's rule, alone, against finite differences of that node."""

from graphlab.analysis.gradcheck.nodes import check_gradients, check_rules
from graphlab.analysis.gradcheck.results import RuleCheck, RuleChecks

__all__ = ["RuleCheck", "RuleChecks", "check_gradients", "check_rules"]
