"""`inferspy import profile.json`, and the report's operators."""

import csv
import io
import json
from collections import Counter

import pytest

from harness import HOSTS, NEW_ORT, OLD_ORT, execute, inferspy, read_records, read_report

ODD_NAMES = ['a"b', "C:\\dir\\", "two\nlines", 'x","ph":"y', "模型😀", "=\x1b[31m<b>"]
CPU, NPU = "CPUExecutionProvider", "QNNExecutionProvider"
PROFILE_ODD_MODEL = """
import sys, numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.log_severity_level, options.enable_profiling = 3, True
options.profile_file_prefix = sys.argv[2]
session = onnxruntime.InferenceSession(sys.argv[1], options)
for _ in range(2):
    session.run(None, {"x": numpy.ones((96, 96), "f4")})
print(session.end_profiling())
"""


@pytest.fixture(scope="module")
def profiles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("profiles")
    execute(NEW_ORT.python, HOSTS / "make_profiles.py", folder, json.dumps(ODD_NAMES), check=True)
    return folder


class Imported:
    def __init__(self, folder, content):
        source, self.path = folder / "profile.json", folder / "profile.ispy"
        source.write_bytes(content.encode() if isinstance(content, str) else content)
        self.stderr = inferspy("import", source, "-f", "-o", self.path, check=True).stderr
        self.report = read_report(self.path)
        (self.model,) = self.report["models"]

    def text(self):
        return " ".join(inferspy("report", self.path, check=True).stdout.split())


@pytest.fixture
def imported(tmp_path):
    return lambda content: Imported(tmp_path, content)


def event(category, name, start, duration, arguments="", tid=7):
    """As ONNX Runtime lays it out."""
    return (
        f'{{"cat" : "{category}","pid" :7,"tid" :{tid},"dur" :{duration},"ts" :{start},'
        f'"ph" : "X","name" :"{name}","args" : {{{arguments}}}}}'
    )


def operator(name, start, duration, kind="Conv", provider=CPU, more=""):
    arguments = f'"op_name" : "{kind}",{more}"provider" : "{provider}"'
    return event("Node", f"{name}_kernel_time", start, duration, arguments)


def run(start, more=""):
    """100 us, of which 60 are on an NPU and 20 fall back to the CPU."""
    return [
        operator("part", start + 5, 60, "QNN_1", NPU, more),
        operator("nms", start + 70, 20, "NonMaxSuppression"),
        event("Session", "model_run", start, 100),
    ]


def runs(count, period=1000):
    return [line for i in range(count) for line in run(i * period)]


def listed(events):
    return "[\n" + ",\n".join(events) + "\n]\n"


def totals(rows, key):
    return {row[key]: (row["calls"], round(row["total_ms"] * 1000)) for row in rows}


def totals_in_file(events, key):
    calls, micros = Counter(), Counter()
    for found in events:
        if found["name"].endswith("_kernel_time"):
            calls[key(found)] += 1
            micros[key(found)] += found["dur"]
    return {name: (calls[name], micros[name]) for name in calls}


@pytest.mark.parametrize("name", ["plain", "nested", "concurrent", "parallel", "odd"])
def test_totals_equal_those_in_the_runtimes_own_file(profiles, imported, name):
    content = (profiles / f"{name}.json").read_bytes()
    events, result = json.loads(content), imported(content)
    model = result.model
    assert totals(model["operators"], "type") == totals_in_file(
        events, lambda found: found["args"]["op_name"]
    )
    assert totals(model["nodes"], "node") == totals_in_file(
        events, lambda found: found["name"].removesuffix("_kernel_time")
    )
    latencies = [found["dur"] / 1000 for found in events if found["name"] == "model_run"]
    assert model["inferences"] == model["profile"]["inferences"] == len(latencies)
    assert model["latency_ms"]["max"] == max(latencies)
    assert model["providers"] == [CPU]
    assert model["cpu_ms_per_inference"] is None
    loading, initialization = events[:2]
    creation = initialization["ts"] + initialization["dur"] - loading["ts"]
    assert model["creation_ms"]["max"] == creation / 1000
    assert result.report["complete"]
    assert result.report["import"]["events"] == len(events)
    assert result.report["target"]["pid"] == loading["pid"]
    assert "inferspy:" not in result.stderr
    times = [row["self_ms"] for row in model["nodes"]]
    assert times == sorted(times, reverse=True)


def test_a_loops_own_time_leaves_out_its_body(profiles, imported):
    model = imported((profiles / "nested.json").read_bytes()).model
    (loop,) = (row for row in model["nodes"] if row["node"] == "outer")
    body_ms = sum(row["total_ms"] for row in model["nodes"] if row is not loop)
    assert loop["self_ms"] == pytest.approx(loop["total_ms"] - body_ms)
    assert sum(row["percent"] for row in model["operators"]) == pytest.approx(100)


def test_names_that_an_old_runtime_does_not_escape(profiles, imported, tmp_path):
    command = [OLD_ORT.python, "-c", PROFILE_ODD_MODEL, profiles / "odd.onnx", tmp_path / "old"]
    content = (tmp_path / execute(*command, check=True).stdout.strip()).read_bytes()
    with pytest.raises(json.JSONDecodeError):
        json.loads(content)
    result = imported(content)
    calls = {row["node"]: row["calls"] for row in result.model["nodes"]}
    assert calls == dict.fromkeys(ODD_NAMES, 2)
    assert result.report["complete"]
    assert result.stderr.count("not escaped") == 1
    assert "\x1b" not in result.text()


def test_a_profile_that_another_tool_saved_again_reads_the_same(profiles, imported):
    content = (profiles / "odd.json").read_text(encoding="utf-8")
    expected, events = imported(content).model, json.loads(content)
    for saved in (
        json.dumps(events, separators=(",", ":")),
        json.dumps(events, indent=2, sort_keys=True),
        json.dumps([{**found, "ts": float(found["ts"])} for found in events]),
        "\ufeff" + content.replace("\n", "\r\n"),
    ):
        assert imported(saved).model == expected


def test_a_fall_back_to_the_cpu_shows(imported):
    device = event("Kernel", "gemm_kernel_time", 10, 999, tid=-1)
    fence = event("Node", "part_fence_before", 4, 1, '"op_name" : "QNN_1"')
    result = imported(listed([fence, device, *runs(4)]))
    assert result.model["providers"] == [NPU, CPU]
    shares = [(row["provider"], row["percent"]) for row in result.model["operator_providers"]]
    assert shares == [(NPU, 75), (CPU, 25)]
    text = result.text()
    assert "4 inferences, slowed by ONNX Runtime's profiler" in text
    assert "QNN 75.0% (1 node), CPU 25.0% (1 node)" in text
    assert "nms (NonMaxSuppression) CPU 4 80.0 us 20.0 us 25.0%" in text


def test_a_stray_comma_costs_nothing_but_one_warning(imported):
    shape = '"input_type_shape" : [{"float":[1,3]},],'
    result = imported(listed(run(0, shape) + run(1000, shape)))
    assert result.model["profile"]["calls"] == 4
    assert result.model["profile"]["repaired"] == "2 events had a stray comma"
    assert result.report["complete"]
    assert result.stderr.count("inferspy:") == 1


def test_figures_per_run_leave_out_a_run_that_is_cut_off(imported):
    result = imported(listed([*runs(6), operator("part", 6005, 900, "QNN_1", NPU)]))
    top = result.model["operators"][0]
    assert (top["calls"], top["total_ms"], top["ms_per_inference"]) == (7, 1.26, 0.06)
    assert result.model["inferences"] == result.model["profile"]["inferences"] == 6
    assert not result.report["complete"]
    assert "incomplete: 1 operator came from no whole run" in result.text()


def test_a_damaged_event_costs_only_itself(imported):
    events = runs(5)
    events[3] = events[3][:70]
    events[6] = events[6].replace('"dur"', '"d\0r"')
    events[9] = events[9].replace('"dur" :60', '"dur" :-60')
    result = imported(listed(events))
    assert (result.model["inferences"], result.model["profile"]["calls"]) == (5, 7)
    assert result.report["import"]["damage"] == "3 events could not be read"
    assert "is not whole" in result.stderr


def test_a_range_takes_the_operators_of_its_runs(imported):
    result = imported(listed(runs(10, period=1_000_000)))
    assert result.report["duration_s"] == 9.0001
    # Each end of the range falls between a run's two operators.
    (model,) = read_report(result.path, "--from", "2.00005", "--to", "5.00005")["models"]
    assert model["inferences"] == model["profile"]["inferences"] == 3
    assert totals(model["nodes"], "node") == {"part": (3, 180), "nms": (3, 60)}


def test_a_run_with_more_operators_than_a_chunk_holds(imported):
    count = 70_000
    operators = [operator(f"n{i % 5000}", 2 * i, 1) for i in range(count)]
    model = imported(listed([*operators, event("Session", "model_run", 0, 2 * count)])).model
    assert totals(model["operators"], "type") == {"Conv": (count, count)}
    assert (len(model["nodes"]), model["profile"]["inferences"]) == (5000, 1)


def test_exports_have_a_row_for_each_operator(imported):
    result = imported(listed(runs(2)))
    rows = [row for row in read_records(result.path) if row["record"] == "operator"]
    assert [row["time_s"] for row in rows] == [0.000005, 0.00007, 0.001005, 0.00107]
    keys = ["name", "text", "kind", "subject", "duration_ns", "value", "pid", "tid"]
    expected = ["QNN_1", "part", NPU, "profile.json", 60_000, 60_000, 7, 7]
    assert [rows[0][key] for key in keys] == expected
    table = inferspy("export", result.path, "--format", "csv", check=True).stdout
    row = next(row for row in csv.DictReader(io.StringIO(table)) if row["record"] == "operator")
    assert [row[key] for key in keys] == [str(value) for value in expected]


def test_what_cannot_be_imported_is_refused_with_the_cause(tmp_path):
    good = listed(runs(1))
    cases = [
        (b"", [], "until profiling ends"),
        (b"[\n]\n", [], "holds no sessions, runs or operators"),
        (b'[{"cat": "gc", "ph": "B"}]', [], "or a profile of ONNX Runtime"),
        (good.encode("utf-16"), [], "save it as UTF-8"),
        (listed(run(0) + run(10**12)).encode(), [], "more than 7 days"),
        (listed(run(0) + ['{"a" : ['] * 2000).encode(), [], "more than 1000 of its events"),
        (good.encode(), ["--process", "7"], "leave --process out"),
    ]
    for content, options, words in cases:
        (tmp_path / "in.json").write_bytes(content)
        result = inferspy("import", tmp_path / "in.json", "-o", tmp_path / "out", *options)
        assert (result.returncode, words in result.stderr) == (1, True), result.stderr
        assert not (tmp_path / "out").exists()
