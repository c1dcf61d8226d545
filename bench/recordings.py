"""How large real recordings grow, and how long `report` takes over ten million inferences."""

import ctypes
import io
import json
import statistics
import struct
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from common import INFERSPY, ROOT, WORKLOADS, Bench, Row, output_of, spread, words

SETTLE_S = 5  # a program's start is not its steady state
SEGMENT_S = 30  # so that the idle service's definitions are restated once
BUSY_S = 10
NEVER, FLAT_OUT = 1e-6, 1e6  # requests a second
FLOOD_THREADS, FLOOD_RUNS = 4, 50_000
SECONDS, INFERENCES = 3600, 10_000_000

FILE_HEADER_SIZE = 12
CHUNK_HEADER = struct.Struct("<12xII16xqq16x")  # see docs/format.md
SPANS_RECORD = 3


@dataclass
class Chunk:
    payload: bytes
    unpacked_size: int
    from_s: float
    to_s: float


def chunks_of(recording: Path) -> list[Chunk]:
    data, at, chunks = recording.read_bytes(), FILE_HEADER_SIZE, []
    while at < len(data):
        size, unpacked_size, since_ns, now_ns = CHUNK_HEADER.unpack_from(data, at)
        at += CHUNK_HEADER.size + size
        chunks.append(Chunk(data[at - size : at], unpacked_size, since_ns / 1e9, now_ns / 1e9))
    return chunks


def varint(stream: io.BytesIO) -> int:
    [byte] = stream.read(1)
    return byte if byte < 0x80 else byte & 0x7F | varint(stream) << 7


def span_bytes(chunk: Chunk) -> int:
    """Before compression, which cannot be told apart by record."""
    unpacked = ctypes.create_string_buffer(chunk.unpacked_size)
    unpack = ctypes.CDLL("liblz4.so.1").LZ4_decompress_safe
    if unpack(chunk.payload, unpacked, len(chunk.payload), len(unpacked)) != len(unpacked):
        raise RuntimeError("a chunk is damaged")
    records, total = io.BytesIO(unpacked.raw), 0
    while (start := records.tell()) < len(unpacked):
        kind = varint(records)
        end = records.seek(varint(records), io.SEEK_CUR)
        total += end - start if kind == SPANS_RECORD else 0
    return total


@contextmanager
def service(bench: Bench, recording: Path, rate: float, seconds: float) -> Iterator[None]:
    """Records a Python service with a pool of two threads. `seconds` start once it is ready."""
    program = [sys.executable, WORKLOADS / "paced.py", bench.convnet, 2, rate]
    command = words(INFERSPY, "run", "--force", "-o", recording, "--", *program)
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        process.stdout.readline()
        end = time.monotonic() + seconds
        yield
        time.sleep(max(end - time.monotonic(), 0))
        process.communicate()


def inferences_in(recording: Path) -> int:
    report = json.loads(output_of(INFERSPY, "report", recording, "--json"))
    return sum(model["inferences"] for model in report["models"])


def inference_size(load: str, recording: Path) -> Row:
    inferences = inferences_in(recording)
    each = sum(map(span_bytes, chunks_of(recording))) / inferences
    return Row(
        f"size of an inference, {load}",
        f"{each:.1f} bytes",
        "under 16 bytes",
        each < 16,
        f"{inferences:,} of them, before compression; "
        f"with samples, the file has {recording.stat().st_size / inferences:.1f} for each",
    )


def inference_sizes(bench: Bench) -> Iterator[Row]:
    recording = bench.folder / "bench.ispy"
    with service(bench, recording, FLAT_OUT, BUSY_S):
        pass
    yield inference_size("convnet on two threads", recording)
    output_of(*bench.watched, bench.native_loop, bench.tiny_model, 1, FLOOD_THREADS, FLOOD_RUNS, 0)
    yield inference_size("tiny model, four callers", recording)


def idle_size(recording: Path) -> Row:
    chunks = chunks_of(recording)
    steady = [c for c in chunks if 0 <= c.from_s - chunks[0].from_s - SETTLE_S < SEGMENT_S]
    size = sum(CHUNK_HEADER.size + len(chunk.payload) for chunk in steady)
    seconds = steady[-1].to_s - steady[0].from_s
    megabytes = size / seconds * 3600 / 1e6
    return Row(
        "size of an idle service at 100 Hz",
        f"{megabytes:.2f} MB an hour",
        "under 5 MB",
        megabytes < 5,
        f"{size:,} bytes in {seconds:.1f} s, while other programs ran",
    )


def reporting(bench: Bench) -> Iterator[Row]:
    peak_memory = bench.compile("peak_memory")
    times_s: dict[int, list[float]] = {10: [], 1: []}
    peaks_mb: dict[int, list[float]] = {10: [], 1: []}
    paths = {part: bench.folder / f"made-up-{part}.ispy" for part in times_s}
    for part, path in paths.items():
        output_of(ROOT / "build" / "made_up_recording", path, SECONDS // part, INFERENCES // part)
    for _ in range(bench.rounds):
        for part, path in paths.items():
            start = time.perf_counter()
            output = output_of(peak_memory, INFERSPY, "report", path, "--json")
            times_s[part].append(time.perf_counter() - start)
            report, peak = output.rsplit(maxsplit=1)
            peaks_mb[part].append(int(peak) / 1e6)
            counted = sum(model["inferences"] for model in json.loads(report)["models"])
            if counted != INFERENCES // part:
                raise RuntimeError(f"the report of {path} counts {counted} inferences")
    yield Row(
        "report on 10 million inferences",
        f"{spread(times_s[1], 2)} s",
        "under 2 s",
        statistics.median(times_s[1]) < 2,
        f"a made-up hour at 100 Hz with a GPU, {paths[1].stat().st_size / 1e6:.0f} MB",
    )
    yield Row(
        "its peak memory",
        f"{spread(peaks_mb[1], 1)} MB",
        "under 100 MB",
        max(peaks_mb[1]) < 100,
        f"{spread(peaks_mb[10], 1)} MB for a tenth of the input",
    )
    ratios = [whole / tenth for whole, tenth in zip(times_s[1], times_s[10], strict=True)]
    yield Row(
        "its time, against a tenth of the input",
        f"{spread(ratios, 1)}x",
        "at most 12x",
        statistics.median(ratios) <= 12,
        f"a tenth takes {spread(times_s[10], 2)} s",
    )


def measure(bench: Bench) -> Iterator[Row]:
    idle = bench.folder / "idle.ispy"
    with service(bench, idle, NEVER, SETTLE_S + SEGMENT_S + 1):
        yield from reporting(bench)
        yield from inference_sizes(bench)
    yield idle_size(idle)
