"""Model choice for few rows: unlike candidates, fitted and weighed by their Bayesian evidence."""

from .candidate import Network
from .members import Member
from .problem import View
from .race import Race, is_affordable

__all__ = ["Member", "Network", "Race", "View", "is_affordable"]
