"""Checking each node's rule, alone, against finite differences of that node."""

from graphlab.debug.checking.nodes import check_gradients, check_rules
from graphlab.debug.checking.results import RuleCheck, RuleChecks

__all__ = ["RuleCheck", "RuleChecks", "check_gradients", "check_rules"]
