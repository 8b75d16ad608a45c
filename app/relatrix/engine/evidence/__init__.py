"""Why a statement may hold, or a stored fact may not. A model proposes rules, but all is counted on today's facts."""

from relatrix.engine.evidence.doubts import explain_doubt
from relatrix.engine.evidence.explaining import explain

__all__ = ["explain", "explain_doubt"]
