"""The backward pass and the diagnosis over a whole data set, here or on a Dask cluster."""

from graphlab.analysis.sweeping.result import Sweep
from graphlab.analysis.sweeping.run import sweep

__all__ = ["Sweep", "sweep"]
