"""Loads libinferspy, and declares what inferspy.h does."""

import ctypes
import functools
import json
import os
import sys
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_double, c_int, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

WINDOWS = sys.platform == "win32"
AnyPath = str | os.PathLike[str]


class Error(Exception):
    """The library could not do what was asked."""


class StateError(Error):
    """The monitor is not started, is started already, or was made before a fork."""


class TargetError(Error):
    """There is no such process, or it may not be read."""


class Options(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("target", c_char_p),
        ("gpu", c_char_p),
        ("hook_path", c_char_p),
        ("buffer_bytes", ctypes.c_uint64),
        ("sampling_rate_hz", c_int32),
        ("counters_only", c_int32),
    ]


class Column(ctypes.Structure):
    _fields_ = [("name", c_char_p), ("rows", c_size_t), ("numbers", c_void_p), ("texts", c_void_p)]


# By inferspy_result.
_ERRORS: dict[int, type[Exception]] = {1: ValueError, 2: StateError, 3: TargetError, 4: OSError}

# What each returns, then its arguments. An int is an inferspy_result.
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "version": (c_char_p,),
    "last_error": (c_char_p,),
    "now_ns": (c_int64,),
    "free": (None, c_void_p),
    "monitor_create": (c_int, c_void_p, c_void_p),
    "monitor_start": (c_int, c_void_p),
    "monitor_stop": (c_int, c_void_p),
    "monitor_destroy": (None, c_void_p),
    "monitor_latest_metrics": (c_int, c_void_p, c_void_p),
    "monitor_mark": (c_int, c_void_p, c_char_p, c_int64, c_int64),
    "monitor_statistics": (c_int, c_void_p, c_void_p),
    "monitor_report": (c_int, c_void_p, c_void_p),
    "monitor_save": (c_int, c_void_p, c_char_p, c_int),
    "recording_statistics": (c_int, c_char_p, c_void_p),
    "recording_report": (c_int, c_char_p, c_void_p),
    "recording_read": (c_int, c_char_p, c_char_p, c_double, c_double, c_void_p),
    "table_column_at": (POINTER(Column), c_void_p, c_size_t),
    "table_destroy": (None, c_void_p),
    "tracker_create": (c_int, c_void_p, c_void_p),
    "tracker_destroy": (None, c_void_p),
    "tracker_record_trade": (c_int, c_void_p, c_void_p),
    "tracker_set_benchmark": (c_int, c_void_p, c_int, c_void_p, c_void_p, c_size_t),
    "tracker_metrics": (c_int, c_void_p, c_char_p, c_void_p),
    "tracker_strategy_at": (c_char_p, c_void_p, c_size_t),
    "tracker_report": (c_int, c_void_p, c_void_p),
}


def _find() -> str:
    if chosen := os.environ.get("INFERSPY_LIBRARY"):
        return chosen
    own = Path(__file__).with_name("libinferspy.dll" if WINDOWS else "libinferspy.so")
    return str(own) if WINDOWS or own.exists() else "libinferspy.so.0"


@functools.cache
def library() -> ctypes.CDLL:
    try:
        loaded = ctypes.CDLL(_find())
    except OSError as cause:
        raise Error(f"libinferspy does not load; name it in INFERSPY_LIBRARY: {cause}") from None
    for name, (result, *arguments) in _FUNCTIONS.items():
        function = getattr(loaded, f"inferspy_{name}")
        function.restype, function.argtypes = result, arguments
    return loaded


def check(result: int) -> None:
    if result:
        raise _ERRORS.get(result, Error)(library().inferspy_last_error().decode(errors="replace"))


def encode(text: AnyPath) -> bytes:
    """C would take a NUL for the end, and so go on with some other name."""
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise ValueError(f"{text!r} has a NUL character in it")
    return encoded


def read_report(function: Callable[..., int], subject: object) -> dict[str, Any]:
    text = c_void_p()
    check(function(subject, ctypes.byref(text)))
    try:
        report: dict[str, Any] = json.loads(ctypes.string_at(text))
        return report
    finally:
        library().inferspy_free(text)


def version() -> str:
    """The library's version, such as "0.1.0"."""
    return str(library().inferspy_version().decode())
