"""`export` for profile viewers, each read by its real reader, and the report's hottest functions.

Exact figures come from the recording of tests/hosts/made_up_profile.c.
"""

import base64
import json
from collections import Counter
from xml.etree import ElementTree

import jsonschema
import pytest
from playwright.sync_api import expect

from harness import (
    DEPS,
    NEW_ORT,
    ROOT,
    execute,
    inferspy,
    need_path,
    read_report,
    record_to,
    wait_until,
)
from perfetto_support import read_trace

SPEEDSCOPE = DEPS / "speedscope/node_modules/speedscope/dist/release"
FORMATS = ["perfetto", "speedscope", "flamegraph", "folded"]
START_NS = 1000 * 10**9
HOSTILE = '</text>]]><script>alert(1)</script>&amp;"a;b"\n\uffff模型'
HOSTILE_FOLDED = HOSTILE.replace(";", ":").replace("\n", "\\n")
PYTHON = "<module> (/srv/app.py);predict (/srv/app.py)"
NATIVE = {
    HOSTILE_FOLDED: 5,
    "main;Run;gemm": 20,
    "main;read_[k]": 4,
    "main;tokenize;tokenize": 10,
    "rank": 3,
    "worker;gemm": 15,
    "worker;spin": 3,
}
WORK = """
import sys, numpy as np, onnxruntime as ort
session = ort.InferenceSession(sys.argv[1])
for _ in range(20):
    session.run(None, {"x": np.zeros((64, 256), "f4")})
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("profile-exports")


def make_up(path, *words):
    execute(need_path(ROOT / "build/made_up_profile"), path, *words, check=True)
    return path


@pytest.fixture(scope="module")
def made_up(folder):
    return make_up(folder / "made-up.ispy")


def export(recording, form, *options):
    output = recording.with_suffix(".svg" if form == "flamegraph" else f".{form}")
    inferspy("export", recording, "--format", form, "-o", output, "--force", *options, check=True)
    return output


def folded(recording, *options):
    lines = export(recording, "folded", *options).read_text(encoding="utf-8").splitlines()
    return {stack: int(count) for stack, count in (line.rsplit(" ", 1) for line in lines)}


def ms(time_ns):
    return (time_ns - START_NS) / 1e6


def test_folded_stacks_keep_the_languages_apart(made_up):
    assert folded(made_up, "--frames", "native") == NATIVE
    assert folded(made_up, "--frames", "python") == {PYTHON: 6}
    assert folded(made_up) == {
        f"[Python];{PYTHON}": 6,
        **{f"[native];{stack}": count for stack, count in NATIVE.items()},
    }


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--inside", {"main;Run;gemm": 20, "worker;gemm": 15, "rank": 3}),
        (
            "--outside",
            {HOSTILE_FOLDED: 5, "main;read_[k]": 4, "main;tokenize;tokenize": 10, "worker;spin": 3},
        ),
        ("--session encoder.onnx", {"main;Run;gemm": 20, "worker;gemm": 15}),
        ("--session ranker.onnx", {"rank": 3, "worker;gemm": 3}),
        (
            "--session ranker.onnx --outside --from 0.2 --to 0.25",
            {"main;Run;gemm": 5, "worker;gemm": 2},
        ),
        ("--from 0.25 --inside", {"main;Run;gemm": 5}),
        ("--from 0.4 --threads", {"<app> (pid 700) pool (tid 701);worker;spin": 3}),
    ],
)
def test_filters(made_up, options, expected):
    assert folded(made_up, "--frames", "native", *options.split()) == expected


def test_stacks_that_come_after_their_session_ended_are_placed_by_its_id(made_up):
    models = read_report(made_up, "--by", "session")["models"]
    [session] = [model["session"] for model in models if model["model"] == "encoder.onnx"]
    assert folded(made_up, "--frames", "python", "--session", session) == {PYTHON: 4}


def test_addresses_are_named_by_the_image_that_was_loaded_then(folder):
    recording = make_up(folder / "addresses.ispy", "addresses")
    assert folded(recording) == {
        "a.exe+0x1234;0x99;ntoskrnl.exe+0x20_[k]": 3,
        "b.dll+0x1234;0x99;ntoskrnl.exe+0x20_[k]": 2,
    }
    [hottest] = read_report(recording)["stacks"]["native"]["functions"]
    assert (hottest["function"], hottest["kind"]) == ("ntoskrnl.exe+0x20", "kernel")
    lines = [line.split() for line in inferspy("report", recording).stdout.splitlines()]
    assert ["100%", "100%", "+0x20", "ntoskrnl.exe"] in lines


def test_the_report_ranks_functions(made_up):
    stacks = read_report(made_up)["stacks"]
    assert (stacks["native"]["samples"], stacks["native"]["seconds"]) == (60, 0.6)
    ranked = [(entry["function"], entry["self_samples"]) for entry in stacks["native"]["functions"]]
    assert ranked[:4] == [("gemm", 35), ("tokenize", 10), (HOSTILE, 5), ("read", 4)]
    recursive = stacks["native"]["functions"][1]
    assert recursive["self_percent"] == recursive["total_percent"] == pytest.approx(100 / 6)
    [python] = stacks["python"]["functions"]
    assert (python["function"], python["file"]) == ("predict", "/srv/app.py")
    late = read_report(made_up, "--from", "0.4")["stacks"]
    assert (late["native"]["samples"], late["python"]) == (3, None)

    lines = [line.split() for line in inferspy("report", made_up, check=True).stdout.splitlines()]
    assert ["58.3%", "58.3%", "gemm", "app"] in lines
    assert ["100%", "100%", "predict", "app.py"] in lines


def test_perfetto_has_each_record_in_its_place(made_up):
    trace = read_trace(export(made_up, "perfetto"))
    main, process = (("main", 700),), ("<app>", 700)
    asynchronous = (process, "async inferences")
    assert Counter(
        (s.track, s.name, ms(s.start_ns), s.end_ns and ms(s.end_ns), s.parent and s.parent.name)
        for s in trace.slices
    ) == Counter(
        [
            (main, "encoder.onnx", 100, 200, None),
            (main, "Conv", 100, 150, "encoder.onnx"),
            (main, "If", 150, 200, "encoder.onnx"),
            (main, "Add", 150, 160, "If"),
            (main, "encoder.onnx", 200, 300, None),
            (main, "MatMul", 200, 300, "encoder.onnx"),
            ((("", 702),), "ranker.onnx", 200, 230, None),
            (asynchronous, "ranker.onnx", 500, 560, None),
            ((*asynchronous, "overlapping"), "ranker.onnx", 510, 540, None),
            ((*asynchronous, "overlapping"), "ranker.onnx", 550, 600, None),
            ((process, "chat_response"), "chat model", 600, 700, None),
            ((process, "notes"), "target_exit", 900, None, None),
        ]
    )
    args = {s.name: s.args for s in trace.slices}
    assert (args["encoder.onnx"]["inputs"], args["encoder.onnx"]["thread_cpu_ns"]) == ("x[1,8]", 5)
    assert "pool_cpu_ns" not in args["encoder.onnx"]
    assert args["Conv"]["provider"] == "CPUExecutionProvider"
    assert args["chat model"] == {"tokens": 12, "first_output_ns": 20_000_000}

    counters = {
        track: [(ms(time_ns), round(value, 6)) for time_ns, value in points]
        for track, points in trace.counters.items()
    }
    assert counters == {
        (("pool", 701), "cpu_time (%)"): [(0, 50), (100, 100), (200, 0), (300, 25), (400, 0)],
        ("Program", "rss (bytes)"): [(100 * i, 4096 * (i + 1)) for i in range(5)],
    }
    assert trace.clocks[1] - trace.clocks[3] == 1750000000 * 10**9 - START_NS

    stacks = Counter((sequence, tid, names) for sequence, _, tid, names in trace.samples)
    assert stacks.total() == 66
    assert stacks[2, 701, ("worker", "gemm")] == 15
    assert stacks[2, 702, (HOSTILE,)] == 5
    assert stacks[3, 700, ("<module>", "predict")] == 6


def test_perfetto_is_cut_to_a_range(made_up):
    trace = read_trace(export(made_up, "perfetto", "--from", "0.05", "--to", "0.12", "--inside"))
    assert [s.name for s in trace.slices] == ["encoder.onnx", "Conv", "If", "Add"]
    assert {ms(time_ns) for _, time_ns, _, _ in trace.samples} == {100, 110}
    times = {ms(time_ns) for points in trace.counters.values() for time_ns, _ in points}
    assert times == {50, 100, 120}


def test_perfetto_nests_a_real_programs_operators(folder, models):
    command = NEW_ORT.python, "-c", WORK, models / "heavy.onnx"
    recording = record_to(folder / "real.ispy", *command, options=["--operators"])
    assert recording.status == 0, recording.stderr
    trace = read_trace(export(recording.path, "perfetto"))
    assert sum(s.category == "inference" for s in trace.slices) == 20
    operators = [s for s in trace.slices if s.category == "operator"]
    assert {s.parent and s.parent.name for s in operators} == {"heavy.onnx"}
    assert Counter(s.name for s in operators) == Counter(
        entry["name"] for entry in recording.records if entry["record"] == "operator"
    )
    assert {("Program", "rss (bytes)"), ("Program", "cpu_time (%)")} <= set(trace.counters)

    result = inferspy("export", recording.path, "--format", "folded")
    assert (result.returncode, result.stdout) == (1, "")
    assert "no stack samples" in result.stderr
    assert recording.report["stacks"] == {"native": None, "python": None}


def test_speedscope_follows_its_schema(made_up):
    profile = json.loads(export(made_up, "speedscope").read_bytes())
    schema = need_path(SPEEDSCOPE / "file-format-schema.json")
    jsonschema.validate(profile, json.loads(schema.read_bytes()))
    assert [(entry["name"], sum(entry["weights"]) // 10**7) for entry in profile["profiles"]] == [
        ("<app> (pid 700) main (tid 700), native", 34),
        ("<app> (pid 700) pool (tid 701), native", 18),
        ("<app> (pid 700) thread (tid 702), native", 8),
        ("<app> (pid 700) main (tid 700), Python", 6),
    ]
    names = [frame["name"] for frame in profile["shared"]["frames"]]
    stacks = [[names[number] for number in stack] for stack in profile["profiles"][2]["samples"]]
    assert stacks == [[HOSTILE]] * 5 + [["rank"]] * 3


def test_speedscope_imports_it(made_up, visit):
    # This is how its own command hands a file over.
    encoded = base64.b64encode(export(made_up, "speedscope").read_bytes()).decode()
    loader = made_up.with_suffix(".js")
    loader.write_text(f'speedscope.loadFileFromBase64("profile.json", "{encoded}")')
    viewer = need_path(SPEEDSCOPE / "index.html").as_uri()
    page = visit(f"{viewer}#view=sandwich&localProfilePath={loader}")
    expect(page.get_by_text("main (tid 700), native").first).to_be_visible()
    expect(page.get_by_role("row").filter(has_text="gemm")).to_contain_text("200.00ms (59%)")


def test_the_flame_graph_is_plain_xml_with_names_as_text(made_up):
    root = ElementTree.parse(export(made_up, "flamegraph", "--frames", "native")).getroot()
    assert len(root.findall(".//{*}script")) == 1
    widths = {box.find("{*}text").text: box.get("width") for box in root.findall("{*}svg/{*}svg")}
    assert (widths["all"], widths["worker"]) == ("100.0000%", "30.0000%")
    assert widths[HOSTILE.replace("\n", "\\n").replace("\uffff", "\ufffd")] == "8.3333%"


def test_the_flame_graph_zooms_and_searches(made_up, visit):
    page = visit(export(made_up, "flamegraph", "--frames", "native").as_uri())

    def frame(name):
        return page.locator("#frames > svg").filter(has_text=f"{name} in app").locator("rect")

    def has_share(name, share):
        whole = page.locator("#frames rect").first.bounding_box()["width"]
        return frame(name).bounding_box()["width"] == pytest.approx(share * whole, abs=5)

    wait_until(lambda: has_share("spin", 3 / 60))
    frame("worker").click()
    expect(page.locator("#details")).to_have_text("worker in app: 30.00%, 180 ms, 18 samples")
    expect(frame("main")).to_be_hidden()
    wait_until(lambda: has_share("spin", 3 / 18))
    page.get_by_role("button", name="Reset zoom").click()
    expect(frame("main")).to_be_visible()

    frame("main").click()
    for key in ["Escape", "ArrowDown", "ArrowRight", "Enter"]:
        page.keyboard.press(key)
    expect(page.locator("#details")).to_contain_text("read in kernel")
    expect(frame("Run")).to_be_hidden()
    page.keyboard.press("/")
    page.keyboard.type("TOKEN")
    expect(page.locator("#matched")).to_have_text("16.7% matched")
    expect(page.locator(".match")).to_have_count(2)


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("folded --inside --outside", 2, "one of --inside and --outside"),
        ("folded --frames java", 2, "native or python, not java"),
        ("csv --inside", 2, "need --format perfetto"),
        ("perfetto --session nothing.onnx", 1, "no session or model nothing.onnx"),
        ("flamegraph --from 0.9", 1, "none of the recording's 66 stack samples"),
        ("perfetto --from 5", 1, "outside the recording"),
    ],
)
def test_refusals_name_their_cause_and_leave_no_file(made_up, tmp_path, options, status, message):
    result = inferspy("export", made_up, "-o", tmp_path / "out", "--format", *options.split())
    assert result.returncode == status
    assert message in result.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("form", FORMATS)
def test_files_are_kept_safe_and_faults_are_told(made_up, tmp_path, form):
    def attempt(recording, *options):
        result = inferspy("export", recording, "--format", form, *options)
        return result.returncode, result.stderr

    cut = tmp_path / "cut.ispy"
    cut.write_bytes(made_up.read_bytes()[:-10])
    for options, cause in [
        (["-o", cut], "--force"),
        (["-o", made_up, "--force"], "the recording itself"),
        (["-o", "/dev/full"], "No space left"),
    ]:
        status, message = attempt(made_up, *options)
        assert status == 1
        assert cause in message
    assert attempt(cut) == (0, "inferspy: the recording was cut short, so its end is missing\n")
