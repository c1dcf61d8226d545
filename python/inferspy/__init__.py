"""Monitors programs that run ONNX Runtime, and reads their recordings.

with inferspy.Monitor() as monitor:
    with monitor.span("request"):
        session.run(None, inputs)
    print(monitor.get_statistics()["latency_p95_ms"])
"""

from ._figures import Metrics, Statistics
from ._library import Error, StateError, TargetError, version
from ._monitor import Monitor
from ._recording import Columns, Recording
from ._tracker import Tracker, TradeMetrics

__all__ = [
    "Columns",
    "Error",
    "Metrics",
    "Monitor",
    "Recording",
    "StateError",
    "Statistics",
    "TargetError",
    "Tracker",
    "TradeMetrics",
    "version",
]
