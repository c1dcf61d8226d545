"""Cuts and damages real recordings. No more may be lost than docs/format.md allows."""

import json
import random
import struct
from collections import Counter
from itertools import pairwise

import pytest

from fault_support import REAL, RECORDINGS, THOROUGH, some, tell
from harness import inferspy

FILE_HEADER, CHUNK_HEADER = 12, 68
MEASURED = ("sample", "span")


def chunk_bounds(data):
    """Where each chunk starts, and where the last one ends."""
    bounds = [FILE_HEADER]
    while bounds[-1] < len(data):
        bounds.append(
            bounds[-1] + CHUNK_HEADER + struct.unpack_from("<I", data, bounds[-1] + 12)[0]
        )
    assert bounds[-1] == len(data)
    return bounds


@pytest.fixture
def read(tmp_path):
    def run(data, command, *options):
        (tmp_path / "a.ispy").write_bytes(data)
        return inferspy(command, tmp_path / "a.ispy", *options)

    return run


def test_a_cut_at_any_length_keeps_every_whole_chunk(read):
    data = REAL.read_bytes()
    bounds = chunk_bounds(data)
    whole = {end: read(data[:end], "export", "--format", "csv").stdout for end in bounds[1:]}
    assert all(len(less) < len(more) for less, more in pairwise(whole.values()))
    edges = [0, FILE_HEADER - 1, bounds[1] - 1, bounds[1], len(data) - 1]
    for length in (lengths := sorted({*some(range(len(data)), 25), *edges})):
        done = read(data[:length], "export", "--format", "csv")
        if length < bounds[1]:
            assert done.returncode == 1, length
            assert "cut short" in done.stderr or "is empty" in done.stderr, length
        else:
            assert done.returncode == 0, length
            assert done.stdout == whole[max(end for end in bounds if end <= length)], length
            assert "cut short" in done.stderr, length
    tell("lengths cut", len(lengths))


def spoiled(chunk, chance):
    """A chunk with a bit flipped in each field of its header, and with its payload harmed."""
    for at in [*range(0, CHUNK_HEADER, 4), *chance.sample(range(CHUNK_HEADER, len(chunk)), 3)]:
        yield chunk[:at] + bytes([chunk[at] ^ 1 << chance.randrange(8)]) + chunk[at + 1 :]
    at = chance.randrange(CHUNK_HEADER, len(chunk) - 1)
    yield chunk[:at] + chunk[at + 1 :]
    yield chunk[:at] + chance.randbytes(9) + chunk[at:]
    yield chunk[:at]
    yield bytes(len(chunk))


def measurements(done):
    """What was measured, less what is worked out from a neighbour or from the recording's start."""
    assert done.returncode == 0, done.stderr
    records = map(json.loads, done.stdout.splitlines())
    return Counter(
        (record["name"], record["wall_time"], record.get("tid"), record.get("value"))
        for record in records
        if record["record"] in MEASURED and record.get("outcome") != "unfinished"
    )


def test_damage_costs_no_more_than_its_chunk(read):
    """Each damaged file must read as it does with that chunk taken out cleanly."""
    cases = 0
    for path in [*RECORDINGS.glob("**/*.ispy")] if THOROUGH else [REAL]:
        data, chance = path.read_bytes(), random.Random(path.name)
        everything = measurements(read(data, "export", "--format", "jsonl"))
        for start, end in pairwise(chunk_bounds(data)):
            before, after = data[:start], data[end:]
            clean = read(before + after, "export", "--format", "jsonl")
            if start > FILE_HEADER:
                kept = measurements(clean)
                earlier = measurements(read(before, "export", "--format", "jsonl"))
                assert earlier <= kept <= everything, (path, start)
                through = measurements(read(data[:end], "export", "--format", "jsonl"))
                assert not after or kept - through, "nothing was read after the damage"
            for chunk in some(spoiled(data[start:end], chance), 4, start):
                done = read(before + chunk + after, "export", "--format", "jsonl")
                assert (done.returncode, done.stdout) == (clean.returncode, clean.stdout)
                report = read(before + chunk + after, "report", "--json")
                if start == FILE_HEADER and report.returncode == 1:
                    assert "damaged" in report.stderr, (path, start)
                else:
                    assert not json.loads(report.stdout)["complete"], (path, start)
                cases += 1
    tell("damaged chunks", cases)
