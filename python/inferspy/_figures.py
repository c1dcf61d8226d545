"""The figures that the library gives. Keys are in the order of inferspy.h's fields."""

import ctypes
import math
from typing import Any, TypedDict, get_type_hints


class Metrics(TypedDict):
    """Of the target and its descendants. None is a figure that could not be measured."""

    elapsed_s: float
    cpu_percent: float | None
    rss_bytes: int | None
    vms_bytes: int | None
    threads: int | None
    handles: int | None
    cpu_seconds: float | None
    io_read_bytes: int | None
    io_write_bytes: int | None
    inferences: int | None
    failed_inferences: int | None
    inferences_per_s: float | None
    latency_p50_ms: float | None
    system_cpu_percent: float | None
    system_memory_used_bytes: int | None
    system_memory_total_bytes: int | None
    gpu_percent: float | None
    gpu_memory_bytes: int | None
    gpu_power_w: float | None
    gpu_temperature_c: float | None
    is_running: bool
    target_has_ended: bool


class Statistics(TypedDict):
    """Of a whole recording, with all models together. None is as in Metrics."""

    from_s: float
    duration_s: float
    cpu_seconds: float | None
    cpu_percent_mean: float | None
    cpu_percent_max: float | None
    rss_bytes_mean: float | None
    rss_bytes_max: int | None
    inferences: int | None
    failed_inferences: int | None
    latency_mean_ms: float | None
    latency_p50_ms: float | None
    latency_p95_ms: float | None
    latency_p99_ms: float | None
    latency_max_ms: float | None


class Layout:
    """The C struct behind one of those."""

    def __init__(self, figures: type) -> None:
        self._hints = get_type_hints(figures)
        fields: list[tuple[str, type]] = [("size", ctypes.c_size_t)]
        for name, hint in self._hints.items():
            fields.append((name, ctypes.c_int32 if hint is bool else ctypes.c_double))
        self._struct = type(figures.__name__, (ctypes.Structure,), {"_fields_": fields})

    def blank(self) -> Any:
        return self._struct(ctypes.sizeof(self._struct))

    def read(self, struct: Any) -> Any:
        return {name: _convert(getattr(struct, name), hint) for name, hint in self._hints.items()}


def _convert(value: float, hint: object) -> float | None:
    if hint is bool:
        return bool(value)
    if math.isnan(value):
        return None
    return round(value) if hint == int | None else value


METRICS = Layout(Metrics)
STATISTICS = Layout(Statistics)
