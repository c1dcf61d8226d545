"""The page decodes recordings by itself, so it must agree with `export` and `report`."""

import json
import struct
from collections import Counter

import pytest
from pytest import approx

from harness import (
    HOSTS,
    MADE_UP_RECORDING,
    NEW_ORT,
    ROOT,
    execute,
    need_path,
    need_program,
    read_records,
    read_report,
    record_to,
)

SPAN_KEYS = [
    "session",
    "name",
    "time_ns",
    "duration_ns",
    "tid",
    "outcome",
    "call",
    "inputs",
    "text",
]
SPAN_KEYS += ["attribution", "thread_cpu_ns", "pool_cpu_ns", "thread_wait_ns", "pool_wait_ns"]
WHOLE = ["real", "old", "made-up", "long-uptime"]
DAMAGED = ["cut", "flipped", "header-flipped", "removed", "inserted", "repeated", "first-lost"]


def made_up(path, seconds, inferences, days=1):
    execute(need_path(MADE_UP_RECORDING), path, seconds, inferences, days, check=True)
    return path


def chunks_of(data):
    at, chunks = 12, []
    while at < len(data):
        size = 68 + struct.unpack_from("<I", data, at + 12)[0]
        chunks.append(data[at : at + size])
        at += size
    return chunks


def flip(chunk, at):
    return chunk[:at] + bytes([chunk[at] ^ 1]) + chunk[at + 1 :]


def damage(data, how):
    c = chunks_of(data)
    return data[:12] + b"".join(
        {
            "cut": [*c[:3], c[3][:200]],
            "flipped": [*c[:2], flip(c[2], 100), *c[3:]],
            "header-flipped": [*c[:2], flip(c[2], 9), *c[3:]],
            "removed": [*c[:2], c[2][:-50], *c[3:]],
            "inserted": [*c[:2], b"\xc9SCK" * 40, *c[2:]],
            "repeated": [*c[:3], c[1], *c[3:], c[-1]],
            "first-lost": c[1:],
        }[how]
    )


class Case:
    """A recording, with its ranges' reports. `page` is what the page makes of it."""

    def __init__(self, path):
        self.path = path
        self.report = read_report(path)
        length = self.report["duration_s"]
        self.ranges = [
            [round(length * part, 3) for part in (a, b)] for a, b in [(0.3, 0.8), (0.5, 0.51)]
        ]
        self.ranges = [[start, end] for start, end in self.ranges if end > start]
        self.reports = [read_report(path, "--from", a, "--to", b) for a, b in self.ranges]
        self.ranges.append([0, length + 1])
        self.reports.append(self.report)
        self.records = read_records(path)

    def of_kind(self, kind):
        return [record for record in self.records if record["record"] == kind]


@pytest.fixture(scope="module")
def cases(tmp_path_factory, models):
    folder = tmp_path_factory.mktemp("page-data")
    host = [NEW_ORT.python, HOSTS / "host.py", models / "dense.onnx", "file", "sync"]
    real = record_to(folder / "real.ispy", *host)
    assert real.report["models"][0]["failed"] == 1, real.stderr
    paths = {
        "real": real.path,
        "old": ROOT / "tests/fixtures/recordings/version-1-linux.ispy",
        "made-up": made_up(folder / "made-up.ispy", 4, 6000),
        # Past 104 days, a double no longer holds the clock's nanoseconds.
        "long-uptime": made_up(folder / "long-uptime.ispy", 2, 200, days=900),
    }
    sound = made_up(folder / "sound.ispy", 4, 450).read_bytes()
    for how in DAMAGED:
        paths[how] = folder / f"{how}.ispy"
        paths[how].write_bytes(damage(sound, how))
    found = {name: Case(path) for name, path in paths.items()}
    asked = [{"path": str(case.path), "ranges": case.ranges} for case in found.values()]
    node = need_program("node")
    answer = execute(node, ROOT / "web/test/describe.js", input=json.dumps(asked), check=True)
    for case, page in zip(found.values(), json.loads(answer.stdout), strict=True):
        case.page = page
    return found


@pytest.fixture(params=WHOLE + DAMAGED)
def case(request, cases):
    return cases[request.param]


def time_ns(record):
    return round(record["time_s"] * 1e9)


def test_every_record_is_as_exported(case):
    samples = [(r["id"], time_ns(r), float(r["value"])) for r in case.of_kind("sample")]
    assert Counter(map(tuple, case.page["samples"])) == Counter(s for s in samples if s[2] >= 0)

    def keys(spans):
        return Counter(tuple(span.get(key) for key in SPAN_KEYS) for span in spans)

    spans = [{**span, "time_ns": time_ns(span)} for span in case.of_kind("span")]
    assert keys(case.page["spans"]) == keys(spans)

    sessions = {record["id"]: record for record in case.of_kind("session")}
    assert {session["definition"]["id"] for session in case.page["sessions"]} == set(sessions)
    for session in case.page["sessions"]:
        exported = sessions[session["definition"]["id"]]
        for key in ("model", "path", "providers", "pid", "runtime_version", "host"):
            assert session["definition"][key] == exported[key]
    notes = [(note["kind"], note["time"], note["value"]) for note in case.page["notes"]]
    assert notes == [(note["name"], note["time_s"], note["value"]) for note in case.of_kind("note")]


def test_losses_are_as_reported(case):
    told = case.report["recording"]
    assert case.page["losses"] == {
        "chunks": told["lost_chunks"],
        "seconds": approx(told["lost_s"]),
        "cutShort": told["cut_short"],
    }
    assert case.page["end"] == approx(told["duration_s"])


def test_the_damage_is_real(cases):
    incomplete = {name for name, case in cases.items() if not case.report["complete"]}
    assert incomplete == set(DAMAGED) - {"inserted"}
    assert any(span["outcome"] == "unfinished" for span in cases["cut"].page["spans"])


def assert_spread(figures, spread, scale=1):
    if spread is None:
        assert figures is None
    else:
        wanted = {key: approx(value * scale, rel=1e-6, abs=1e-6) for key, value in spread.items()}
        assert {key: figures[key] for key in spread} == wanted


def test_resources_of_a_range_are_as_reported(case):
    for page, report in zip(case.page["ranges"], case.reports, strict=True):
        series, process, system = page["series"], report["process"], report["system"]
        assert_spread(series.get("cpu: Program"), process["cpu_percent"])
        assert_spread(series.get("memory: Program (RSS)"), process["rss_bytes"])
        # The page has the machine on the program's axis, where 100% is one core.
        assert_spread(series.get("cpu: Whole machine"), system["cpu_percent"], system["cpu_count"])
        for cpu in system["cpus"]:
            assert_spread(series.get(f"cores: CPU {cpu['cpu']}"), cpu["cpu_percent"])
        if series.get("io: Read"):
            assert series["io: Read"]["total"] == approx(process["io_read_bytes"], abs=1)
        for device in report["devices"]:
            name, own = device["name"], f"Program on {device['name']}"
            gpu = device["kind"]
            assert_spread(series.get(f"{gpu}: {name}"), device["device"]["utilization_percent"])
            assert_spread(series.get(f"{gpu}: {own}"), device["process"]["utilization_percent"])
            assert_spread(series.get(f"power: {name}"), device["power_w"])
            assert_spread(series.get(f"temperature: {name}"), device["temperature_c"])
        reported = {t["tid"]: t["cpu_seconds"] for p in report["processes"] for t in p["threads"]}
        for thread in page["threads"]:
            if thread["tid"] in reported:
                assert thread["cpuMs"] == approx(1000 * reported[thread["tid"]], abs=1e-3)


def test_models_of_a_range_are_as_reported(case):
    for page, report in zip(case.page["ranges"], case.reports, strict=True):
        counted = sum(model["inferences"] for model in page["models"].values())
        assert counted == sum(model["inferences"] for model in report["models"])
        for model in report["models"]:
            figures = page["models"][model["model"]]
            for key in ("inferences", "failed", "unfinished"):
                assert figures[key] == model[key]
            assert figures["cpuMsPerInference"] == approx(model["cpu_ms_per_inference"])
            for key, value in (model["latency_ms"] or {}).items():
                # Each side's percentiles are within 1% of the truth.
                assert figures["latencyMs"][key] == approx(value, rel=0.02 if "p" in key else 1e-6)
            succeeded = model["inferences"] - model["failed"] - model["unfinished"]
            assert sum(bar["count"] for bar in figures["histogram"]) == succeeded
            slowest = [run["latency_ms"] for run in model["slowest"]]
            assert [latency for _, latency in figures["slowest"]] == approx(slowest)


def test_the_made_up_service_shows_as_it_was_made(cases):
    page = cases["made-up"].page
    assert [session["rowCount"] for session in page["sessions"]] == [4, 1]
    assert page["resources"]["memory"]["peaks"][0] > 1500 << 20
    assert len(page["ranges"][0]["threads"]) == 5
    assert page["resources"]["npu"]["unavailable"]["why"] == "no NPU was found"
    assert page["wallStartMs"] == approx(1750000000000, abs=0.01)
    times = {"start": 0.2, "firstOutput": 0.3, "end": 0.6}
    mark = {"kind": "chat_response", "pid": 4000, "tokens": 12, "name": "made-up chat", **times}
    assert page["marks"] == cases["long-uptime"].page["marks"] == [mark]


def test_a_missing_device_says_why(cases):
    case = cases["real"]
    reasons = {entry["what"]: entry["why"] for entry in case.report["unavailable"]}
    if "accelerators" not in reasons:
        pytest.skip("this machine has an accelerator")
    for key in ("gpu", "npu"):
        assert case.page["resources"][key]["unavailable"]["why"] == reasons["accelerators"]
