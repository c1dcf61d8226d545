import ctypes
import functools
import itertools
from array import array
from collections.abc import Sequence
from typing import Any, Literal, cast

from ._figures import STATISTICS, Statistics
from ._library import AnyPath, Column, check, encode, library, read_report

Kind = Literal["samples", "inferences", "spans", "operators", "marks", "stacks", "notes"]
Columns = dict[str, Sequence[Any]]


def _numbers(column: Column) -> Sequence[float]:
    raw = (ctypes.c_char * (column.rows * 8)).from_address(column.numbers).raw
    numbers = array("d", raw)
    is_whole = not column.name.endswith(b"_s") and all(map(float.is_integer, numbers))
    return array("q", map(int, numbers)) if is_whole and _fits(numbers) else numbers


def _fits(numbers: Sequence[float]) -> bool:
    return max(numbers, default=0) < 2.0**63


def _texts(column: Column) -> Sequence[str | None]:
    # Equal texts share an address.
    @functools.cache
    def text_at(address: int | None) -> str | None:
        return ctypes.string_at(address).decode(errors="replace") if address else None

    return list(map(text_at, (ctypes.c_void_p * column.rows).from_address(column.texts)[:]))


class Recording:
    """An .ispy file. Each call reads it anew, so it may still be growing."""

    def __init__(self, path: AnyPath) -> None:
        self.path = path

    def get_statistics(self) -> Statistics:
        statistics = STATISTICS.blank()
        check(library().inferspy_recording_statistics(encode(self.path), ctypes.byref(statistics)))
        return cast(Statistics, STATISTICS.read(statistics))

    def get_report(self) -> dict[str, Any]:
        """What `inferspy report --json` gives."""
        return read_report(library().inferspy_recording_report, encode(self.path))

    def columns(self, kind: Kind, *, from_s: float = 0, to_s: float | None = None) -> Columns:
        """One kind of record, ready for pandas.DataFrame().

        Numbers are arrays: of floats where any is missing, which is then NaN. Missing text is None.
        """
        if to_s is not None and to_s <= from_s:
            raise ValueError("to_s must be later than from_s")
        table = ctypes.c_void_p()
        words = encode(self.path), encode(kind), from_s, to_s or 0, ctypes.byref(table)
        check(library().inferspy_recording_read(*words))
        try:
            found = (library().inferspy_table_column_at(table, i) for i in itertools.count())
            columns = (pointer.contents for pointer in itertools.takewhile(bool, found))
            return {c.name.decode(): _numbers(c) if c.numbers else _texts(c) for c in columns}
        finally:
            library().inferspy_table_destroy(table)
