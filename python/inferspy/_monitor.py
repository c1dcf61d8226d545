import contextlib
import ctypes
import sys
import weakref
from collections.abc import Iterator
from typing import Any, cast

from ._figures import METRICS, STATISTICS, Metrics, Statistics
from ._library import AnyPath, Options, check, encode, library, read_report

LONGEST_NAME = 256


def _hook_imported_runtime() -> None:
    """The hook sees ONNX Runtime being imported, but must be shown one that came before it."""
    module = sys.modules.get("onnxruntime.capi.onnxruntime_pybind11_state")
    if module is None:
        return
    # Where there is no hook, the recording says why. PyDLL keeps the GIL during the call.
    with contextlib.suppress(OSError, AttributeError):
        hook = ctypes.PyDLL("inferspy_hook.dll" if sys.platform == "win32" else None)
        hook.inferspy_hook_adopt_python.restype = None
        hook.inferspy_hook_adopt_python(ctypes.py_object(module))


def _whole_number(name: str, value: int, bits: int) -> int:
    """ctypes would wrap it round."""
    if not 0 < value < 1 << bits:
        raise ValueError(f"{name} cannot be {value}")
    return value


class Monitor:
    """Records a process and its descendants. Any thread may use it.

    `target` is a pid, or the name or path of a program or script; None is this process.
    `buffer_bytes` bounds the recent past that is kept. `gpu` is a backend, as for --gpu.
    `counters_only` leaves ONNX Runtime untouched, and so sees no inferences.
    """

    def __init__(
        self,
        target: int | AnyPath | None = None,
        *,
        sampling_rate_hz: int = 100,
        buffer_bytes: int = 64 << 20,
        gpu: str = "auto",
        counters_only: bool = False,
    ) -> None:
        if isinstance(target, int):
            target = str(_whole_number("a pid", target, 32))
        options = Options(
            size=ctypes.sizeof(Options),
            target=None if target is None else encode(target),
            gpu=encode(gpu),
            buffer_bytes=_whole_number("buffer_bytes", buffer_bytes, 64),
            sampling_rate_hz=_whole_number("sampling_rate_hz", sampling_rate_hz, 31),
            counters_only=bool(counters_only),
        )
        self._library = library()
        self._handle = ctypes.c_void_p()
        check(
            self._library.inferspy_monitor_create(ctypes.byref(options), ctypes.byref(self._handle))
        )
        # Not at exit, when a daemon thread may still be in a call.
        weakref.finalize(self, self._library.inferspy_monitor_destroy, self._handle).atexit = False

    def __enter__(self) -> "Monitor":
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> None:
        """Returns after the first sample. After a stop, it begins a new recording."""
        check(self._library.inferspy_monitor_start(self._handle))
        _hook_imported_runtime()

    def stop(self) -> None:
        """The recording stays, to be read and saved."""
        check(self._library.inferspy_monitor_stop(self._handle))

    def get_latest_metrics(self) -> Metrics:
        """Does not wait. Rates and the latency are those of about the last second."""
        metrics = METRICS.blank()
        check(self._library.inferspy_monitor_latest_metrics(self._handle, ctypes.byref(metrics)))
        return cast(Metrics, METRICS.read(metrics))

    def get_statistics(self) -> Statistics:
        """Of all that the buffer holds. While the monitor runs, it waits about 0.1 s."""
        statistics = STATISTICS.blank()
        check(self._library.inferspy_monitor_statistics(self._handle, ctypes.byref(statistics)))
        return cast(Statistics, STATISTICS.read(statistics))

    def get_report(self) -> dict[str, Any]:
        """The same in full, as `inferspy report --json` gives it."""
        return read_report(self._library.inferspy_monitor_report, self._handle)

    def save(self, path: AnyPath, *, overwrite: bool = False) -> None:
        """Writes what the buffer holds as an .ispy file."""
        check(self._library.inferspy_monitor_save(self._handle, encode(path), bool(overwrite)))

    @contextlib.contextmanager
    def span(self, name: str) -> Iterator[None]:
        """Puts a block, or each call of a decorated function, on the timeline.

        While the monitor is not running it does nothing, so spans can stay in the code.
        """
        encoded = name.encode(errors="replace")
        if not 0 < len(encoded) <= LONGEST_NAME or b"\0" in encoded:
            raise ValueError(f"a span's name takes 1 to {LONGEST_NAME} bytes, and no NUL")
        now_ns = self._library.inferspy_now_ns
        start_ns = now_ns()
        try:
            yield
        finally:
            self._library.inferspy_monitor_mark(self._handle, encoded, start_ns, now_ns())
