"""`inferspy import`, on real traces where they are at hand and on ones that etl_writer.py makes."""

import io
import lzma
import os
import random
import re
import struct
import zipfile
from collections import Counter
from xml.etree import ElementTree

import pytest

from etl_writer import ALIVE_AT_END, BEGINS, ENDS, ORT, READY, Trace
from harness import INFERSPY, ROOT, execute, inferspy, read_records, read_report

REAL = ROOT.parent / "shared" / "fixtures" / "etl"
APP, CALLER, WORKER, OTHER, OTHER_THREAD = 100, 104, 108, 200, 204
RUNS = 20


def real_trace(name, folder):
    if not (REAL / name).exists():
        pytest.skip(f"the real trace {REAL / name} is not here")
    if not name.endswith(".xz"):
        return REAL / name
    (folder / "unpacked.etl").write_bytes(lzma.decompress((REAL / name).read_bytes()))
    return folder / "unpacked.etl"


@pytest.fixture
def imported(tmp_path):
    """imported(trace, *options) gives the recording's path. `trace` is a Trace, bytes or a path."""

    def run(trace, *options):
        if isinstance(trace, Trace):
            trace = b"".join(trace.buffers())
        if isinstance(trace, bytes):
            (tmp_path / "trace.etl").write_bytes(trace)
            trace = tmp_path / "trace.etl"
        output = tmp_path / "trace.ispy"
        run.said = inferspy("import", trace, "-o", output, "--force", *options, check=True).stderr
        return output

    return run


def of_kind(records, kind):
    return [record for record in records if record["record"] == kind]


def stacks(records):
    samples = of_kind(records, "cpu_sample")
    return [[int(word, 16) for word in sample["text"].split()] for sample in samples]


def scene(**options):
    """Each run takes 10 ms: its caller waits 2 ms of them for a CPU, and a worker gives it 6."""
    trace = Trace(**options)
    trace.process(0.1, BEGINS, APP, "app.exe")
    trace.thread(0.1, BEGINS, APP, CALLER)
    trace.image(0.11, BEGINS, APP, 0x10000000, 0x2000, "\\Device\\模型\\onnxruntime.dll")
    trace.switch(0.15, 0, 0, CALLER)
    trace.thread(0.19, BEGINS, APP, WORKER, creator=CALLER)
    trace.name_thread(0.191, APP, WORKER, "intra-op-0")
    trace.named(0.2, APP, CALLER, "SessionCreationStart", sessionId=1)
    trace.named(0.25, APP, CALLER, "SessionCreation", sessionId=1, modelFileName="m.onnx")
    for run in range(RUNS):
        at = 0.3 + run * 0.02
        trace.named(at, APP, CALLER, "EvaluationStart", sessionId=1)
        trace.switch(at + 0.001, 1, 0, WORKER)
        trace.switch(at + 0.002, 0, CALLER, OTHER_THREAD, READY)
        trace.switch(at + 0.004, 0, OTHER_THREAD, CALLER)
        trace.switch(at + 0.007, 1, WORKER, 0)
        trace.named(at + 0.01, APP, CALLER, "EvaluationStop", sessionId=1)
    trace.switch(0.75, 0, CALLER, 0)
    trace.process(0.8, ENDS, APP, "app.exe", exit_code=3)
    trace.thread(1, ALIVE_AT_END, OTHER, OTHER_THREAD, "busy")
    trace.process(1, ALIVE_AT_END, OTHER, "Other.exe")
    return trace


@pytest.mark.parametrize(
    ("name", "events", "samples", "busy"),
    [
        ("primitive-types.etl", 7, 0, 0),
        ("net.4.5.2.x64.etl", 179474, 79528, 6320),
        ("TraceLoggingTester.etl.xz", 172716, 0, 0),
    ],
)
def test_real_traces_give_their_published_counts(imported, tmp_path, name, events, samples, busy):
    report = read_report(imported(real_trace(name, tmp_path)))
    section = (REAL / "SOURCES.md").read_text().split(f"## {name}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| ([0-9a-f-]{36}) \| (.*) \| (\d+) \|$", section, re.MULTILINE)
    found = report["import"]
    assert [found["events"], found["cpu_samples"], found["busy_cpu_samples"]] == [
        events,
        samples,
        busy,
    ]
    providers = {provider["guid"]: provider for provider in found["providers"]}
    assert {guid: providers[guid]["events"] for guid in providers} == {
        guid: int(count) for guid, _, count in rows
    }
    for guid, label, _ in rows:
        if label.endswith(" (TraceLogging)"):
            assert providers[guid]["name"] == label.split()[0]
    assert report["complete"] and not report["dropped"] and not report["models"]
    assert "all of the trace's processes" in found["covers"]


def test_real_samples_lie_in_their_processes_images(imported, tmp_path):
    path = imported(real_trace("net.4.5.2.x64.etl", tmp_path))
    report, records = read_report(path), read_records(path)
    assert report["recording"]["architecture"] == "x86_64"
    assert report["recording"]["os_release"] == "6.2.9200"
    samples = of_kind(records, "cpu_sample")
    # Of the published 6215 that are not on thread 0, two come after their process has ended.
    assert len(samples) == 6213
    assert report["process"]["cpu_seconds"] == pytest.approx(6.213)
    assert max(report["processes"], key=lambda p: p["cpu_seconds"] or 0)["name"] == "Test.x64.exe"

    # A whole stack in user mode ends where every thread starts.
    starts = {
        image["pid"]: range(int(image["base"], 16), int(image["base"], 16) + image["size"])
        for image in of_kind(records, "image")
        if image["path"].lower().endswith("\\system32\\ntdll.dll")
    }
    ends = Counter(
        stack[-1] in starts[3676]
        for sample, stack in zip(samples, stacks(records), strict=True)
        if sample["pid"] == 3676
    )
    assert ends[True] > 0.95 * ends.total()


def test_a_real_rundown_at_the_end_names_processes_and_threads(imported, tmp_path):
    path = imported(real_trace("TraceLoggingTester.etl.xz", tmp_path), "--process", "smss")
    records = read_records(path)
    assert [(p["pid"], p["parent_pid"], p["name"]) for p in of_kind(records, "process")] == [
        (892, 4, "smss.exe")
    ]
    assert 896 in [thread["tid"] for thread in of_kind(records, "thread")]
    assert any(image["path"].endswith("\\smss.exe") for image in of_kind(records, "image"))
    assert read_report(path)["process"]["cpu_seconds"] is None


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compress": True},
        {"pointer": 4, "clock": "system"},
        {"clock": "cycles", "buffer_size": 512},
        {"buffer_size": 1 << 20},
    ],
    ids=str,
)
def test_switches_give_each_inference_exact_cpu_time(imported, options):
    path = imported(scene(**options))
    report = read_report(path)
    (model,) = report["models"]
    assert (model["model"], model["inferences"], model["attribution"]) == ("m.onnx", RUNS, "exact")
    assert model["latency_ms"]["mean"] == pytest.approx(10)
    assert model["thread_cpu_ms_per_inference"] == pytest.approx(8)
    assert model["pool_cpu_ms_per_inference"] == pytest.approx(6)
    assert model["cpu_wait_ms_per_inference"] == pytest.approx(2)
    assert report["complete"] and not report["dropped"]
    assert report["target"]["name"] == "app.exe" and report["target"]["exit_code"] == 3
    (process,) = report["processes"]
    assert {
        thread["name"]: thread["cpu_seconds"] for thread in process["threads"]
    } == pytest.approx({"app.exe": 0.56, "intra-op-0": 0.12})
    cpus = [cpu["cpu_percent"]["mean"] for cpu in report["system"]["cpus"]]
    assert cpus == pytest.approx([60, 12])
    assert report["system"]["cpu_percent"]["mean"] == pytest.approx(36)
    assert report["process"]["rss_bytes"] is None
    assert any("memory" in missing["what"] for missing in report["unavailable"])

    records = read_records(path)
    first = next(span for span in of_kind(records, "span") if span["name"] == "inference")
    assert (first["time_s"], first["wall_time"]) == (0.3, "2022-06-18T04:26:40.300000000Z")
    (image,) = of_kind(records, "image")
    assert (image["base"], image["path"]) == ("0x10000000", "\\Device\\模型\\onnxruntime.dll")


def captured_trace(release):
    """What onnxruntime.dll wrote under Wine; the fixtures' README.md describes the file."""
    data = (ROOT / "tests" / "fixtures" / "tracelogging" / f"ort-{release}.events").read_bytes()
    trace, layout, at = Trace(cpus=8, compress=True), struct.Struct("<3I4HIq16s2xB2xB10x"), 0
    while at < len(data):
        size, pid, tid, *sizes, cpu, classic, ticks, guid, version, opcode = layout.unpack_from(
            data, at
        )
        time = (ticks - layout.unpack_from(data)[8]) / 1e7
        rest = io.BytesIO(data[at + layout.size : at + size])
        traits, schema, payload = map(rest.read, sizes)
        if not classic:
            trace.event(time, pid, tid, schema, payload, traits=traits, cpu=cpu)
        elif guid.startswith(b"\xd1\xa8\x6f\x3d"):  # the kernel's Thread provider
            trace.kernel(time, 5, opcode, version, payload, cpu=cpu, by=(pid, tid))
        at += size
    return trace


@pytest.mark.parametrize(("release", "name"), [("1.20.1", "two_rows"), ("1.32.0", "two_rows.onnx")])
def test_the_real_runtime_s_events_give_its_sessions_and_runs(imported, release, name):
    report = read_report(imported(captured_trace(release)))
    (model,) = (model for model in report["models"] if model["model"] == name)
    assert (model["sessions"], model["inferences"], model["failed"]) == (1, 5, 2)
    assert model["attribution"] == "exact"
    (session,) = model["session_list"]
    assert (session["runtime_version"], session["pool_threads"]) == (release, 2)
    assert sum(model["failed_creations"] for model in report["models"]) == 2
    assert report["import"]["covers"] == "the 3 processes with ONNX Runtime's events"
    names = {provider["guid"]: provider["name"] for provider in report["import"]["providers"]}
    assert names[ORT] == "Microsoft.ML.ONNXRuntime"


def test_every_new_key_is_documented_and_the_text_report_has_its_section(imported):
    path = imported(scene())
    found = read_report(path)["import"]
    manual = (ROOT / "docs" / "report.md").read_text(encoding="utf-8")
    assert all(f"`{key}`" in manual for key in [*found, *found["providers"][0]])
    text = inferspy("report", path, check=True).stdout
    assert "Imported trace" in text and "the process with ONNX Runtime's events" in text


@pytest.mark.parametrize("asked", ["200", "other", "OTHER.exe"])
def test_another_process_can_be_picked(imported, asked):
    report = read_report(imported(scene(), "--process", asked))
    assert (report["target"]["name"], report["models"]) == ("Other.exe", [])
    assert report["process"]["cpu_seconds"] == pytest.approx(RUNS * 0.002)
    assert report["processes"][0]["threads"][0]["name"] == "busy"


def test_a_pid_that_is_used_again_is_another_process(imported):
    trace = scene()
    trace.process(0.85, BEGINS, APP, "later.exe")
    trace.thread(0.85, BEGINS, APP, CALLER)
    trace.switch(0.9, 0, 0, CALLER)
    assert [p["name"] for p in read_report(imported(trace))["processes"]] == ["app.exe"]
    report = read_report(imported(trace, "--process", "later"))
    assert (report["process"]["cpu_seconds"], report["models"]) == (pytest.approx(0.1), [])


def test_a_run_with_switches_missing_gets_no_cpu_time(imported):
    trace = scene()
    trace.records[1].pop(1)  # the worker's first switch off its CPU
    trace.events_lost, trace.buffers_lost = 5, 2
    report = read_report(imported(trace))
    assert report["models"][0]["attributions"]["none"] == 2
    assert report["models"][0]["pool_cpu_ms_per_inference"] == pytest.approx(6)
    assert {drop["what"]: drop["count"] for drop in report["drops"]} == {
        "events that ETW lost": 5,
        "buffers that ETW lost": 2,
        "stretches of context switches": 1,
    }


def test_samples_alone_give_estimates_that_say_so(imported):
    trace = Trace()
    trace.interval(0, 0.002)
    for step in range(1, 501):
        trace.sample(step * 0.002, 0, CALLER)
        trace.sample(step * 0.002, 1, WORKER if step % 5 == 0 else 0)
    trace.kernel(0.5, 5, 37, 2, bytes(96))
    for tid in (CALLER, WORKER):
        trace.thread(1, ALIVE_AT_END, APP, tid)
    report = read_report(imported(trace))
    assert (report["import"]["cpu_samples"], report["import"]["busy_cpu_samples"]) == (1000, 600)
    assert [t["cpu_seconds"] for t in report["processes"][0]["threads"]] == pytest.approx([1, 0.2])
    assert report["system"]["cpu_percent"]["mean"] == pytest.approx(60)
    assert {(metric["source"], metric["step_ms"]) for metric in report["metrics"]} == {
        ("estimated from ETW CPU samples", 2)
    }
    reasons = {missing["what"]: missing["why"] for missing in report["unavailable"]}
    assert "compact form (1 batches)" in reasons["context switches"]


@pytest.mark.parametrize("pointer", [4, 8])
def test_a_stack_is_put_together_from_its_parts(imported, pointer):
    kernel = 0xF << (8 * pointer - 4)
    trace = Trace(pointer=pointer)
    trace.thread(0, BEGINS, APP, CALLER)
    for time in (0.1, 0.2):  # one stay in the kernel
        trace.sample(time, 0, CALLER, kernel + 1)
        trace.stack(time + 0.001, time, APP, CALLER, kernel + 1, kernel + 2)
    trace.stack(0.25, 0.2, APP, CALLER, 3, 4)
    trace.sample(0.3, 0, CALLER, 5)
    trace.stack(0.31, 0.305, APP, CALLER, 98, 99)  # another event's
    for time in (0.4, 6):  # one key, with two meanings
        trace.sample(time, 0, CALLER, 6)
        trace.stack(time + 0.001, time, APP, CALLER, 77, opcode=38)
    trace.define_stack(5, 77, 6, 7)
    trace.define_stack(7, 77, 6, 8)
    trace.sample(8, 0, CALLER, 9)
    trace.stack(8.001, 8, APP, CALLER, 78, opcode=38)  # never defined
    path = imported(trace)
    in_kernel = [kernel + 1, kernel + 2, 3, 4]
    assert stacks(read_records(path)) == [in_kernel, in_kernel, [5], [6, 7], [6, 8], [9]]
    assert read_report(path)["drops"] == [{"what": "parts of stacks", "count": 1}]
    assert '"0x6 0x8"' in inferspy("export", path, "--format", "csv", check=True).stdout


def test_buffers_in_any_order_are_merged_past_the_index_window(imported):
    trace = Trace(buffer_size=104)
    trace.thread(0, BEGINS, APP, CALLER)
    for step in range(1, 40001):
        trace.sample(step / 1e4, step % 2, CALLER, step)
    header, *rest = trace.buffers()
    random.Random(1).shuffle(rest)
    records = read_records(imported(header + b"".join(rest)))
    assert stacks(records) == [[step] for step in range(1, 40001)]


def spoil(buffer, offset, data):
    return buffer[:offset] + data + buffer[offset + len(data) :]


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize(
    ("harm", "words", "kept"),
    [
        (lambda b: b[:-1], "missing buffers: 1", [90]),
        (lambda b: [*b[:-1], b[-1][:-40]], "cut short", range(91, 100)),
        (lambda b: [*b[:-1], b[-1][:30]], "cut short", [90]),
        (lambda b: [*b[:3], spoil(b[3], 0, b"\1\0"), *b[4:]], "unreadable bytes", [90]),
        (lambda b: [*b[:3], b"\x55" * 1001, *b[3:]], "unreadable bytes: 1001", [100]),
        (lambda b: [*b[:3], spoil(b[3], 72, b"\xfe" * 4), *b[4:]], "damaged buffers: 1", [90]),
        (lambda b: [spoil(b[0], 120, bytes(8)), *b[1:]], "never stopped", [100]),
    ],
)
def test_damage_is_named_and_the_rest_is_kept(imported, compress, harm, words, kept):
    trace = Trace(buffer_size=72 + 10 * 32, compress=compress)
    for step in range(100):
        trace.sample(step / 100, 0, CALLER, step * 0x01010101010101)
    path = imported(b"".join(harm(trace.buffers())))
    report = read_report(path)
    assert words in imported.said and words in report["import"]["damage"]
    assert not report["complete"] and report["import"]["cpu_samples"] in kept
    assert "The trace is not whole" in inferspy("report", path).stdout


def test_an_impossible_time_costs_one_event(imported):
    trace = scene()
    time, record = trace.records[0][2]
    trace.records[0][2] = time, spoil(record, 8, struct.pack("<q", 1 << 50))
    report = read_report(imported(trace))
    assert report["import"]["damage"] == "events with impossible times: 1"
    assert (report["duration_s"], report["models"][0]["inferences"]) == (1, RUNS)


@pytest.mark.parametrize("compress", [False, True])
def test_random_damage_never_crashes_it(tmp_path, compress):
    trace = scene(buffer_size=1024, compress=compress)
    for step in range(20):
        trace.sample(0.3 + step / 50, 0, CALLER)
        trace.stack(0.301 + step / 50, 0.3 + step / 50, APP, CALLER, 7, opcode=37 + step % 2)
    trace.define_stack(0.9, 7, 1, 2)
    whole, chance = b"".join(trace.buffers()), random.Random(compress)
    for _ in range(int(os.environ.get("DAMAGE_ROUNDS", "60"))):
        data = bytearray(whole[: chance.choice([len(whole), chance.randrange(1, len(whole))])])
        for _ in range(chance.choice([1, 10, 100])):
            data[chance.randrange(len(data))] = chance.choice([0, 255, chance.randrange(256)])
        (tmp_path / "in").write_bytes(data)
        (tmp_path / "out").unlink(missing_ok=True)
        result = inferspy("import", tmp_path / "in", "-o", tmp_path / "out")
        if result.returncode:
            assert result.stderr.startswith("inferspy: cannot import"), result.stderr
            assert not (tmp_path / "out").exists()
        else:
            assert not read_report(tmp_path / "out")["recording"]["lost_chunks"]


def test_what_cannot_be_imported_is_refused_and_leaves_things_as_they_were(tmp_path, imported):
    whole, long = b"".join(scene().buffers()), scene()
    long.sample(25 * 3600, 0, 0)
    with zipfile.ZipFile(tmp_path / "zip", "w") as archive:
        archive.writestr("trace.etl", whole)
    cases = [
        (b"", "it is empty"),
        (b"words\n" * 200, "not an ETW trace"),
        (whole[:200], "header is cut short"),
        ((tmp_path / "zip").read_bytes(), "zip archive; unpack it"),
        (lzma.compress(whole), "xz; unpack it"),
        (b"7z\xbc\xaf\x27\x1c" + bytes(99), "7z archive; unpack it"),
        (imported(whole).read_bytes(), "a recording already"),
        (b"".join(long.buffers()), "more than 24 hours"),
        (whole, "no process with the pid or name absent"),
    ]
    (tmp_path / "kept").write_text("mine")
    for content, words in cases:
        (tmp_path / "in.etl").write_bytes(content)
        for output in (["new"], ["kept", "--force"]):
            result = inferspy(
                "import", "in.etl", "--process", "absent", "-o", *output, cwd=tmp_path
            )
            assert result.returncode == 1 and words in result.stderr
        assert not (tmp_path / "new").exists() and (tmp_path / "kept").read_text() == "mine"

    (tmp_path / "link").symlink_to("in.etl")
    for output, words in [
        (["kept"], "--force"),
        (["link", "--force"], "the trace itself"),
        (["/dev/full"], "No space left"),
    ]:
        result = inferspy("import", "in.etl", "-o", *output, cwd=tmp_path)
        assert result.returncode == 1 and words in result.stderr
    assert (tmp_path / "in.etl").read_bytes() == whole and (tmp_path / "kept").read_text() == "mine"
    assert inferspy("import", tmp_path / "in.etl").returncode == 2


# A child of Python would start with Python's own peak.
PEAK_METER = """
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int count, char **words)
{
    int status = count;
    struct rusage usage;
    if (!fork())
        _exit(execv(words[1], words + 1));
    wait(&status);
    getrusage(RUSAGE_CHILDREN, &usage);
    fprintf(stderr, "%ld\\n", usage.ru_maxrss);
    return status != 0;
}
"""


def peak_kb(meter, folder, seconds):
    trace = Trace(buffer_size=65536)
    for second in range(seconds):
        pid = 1000 + 8 * second
        trace.process(second, BEGINS, pid, "app.exe")
        trace.thread(second, BEGINS, pid, pid + 4)
        trace.named(second, pid, pid + 4, "SessionCreation", sessionId=1)
        for step in range(500):
            at = second + step / 600
            trace.switch(at, 0, 0, pid + 4)
            trace.named(at + 1e-4, pid, pid + 4, "EvaluationStart", sessionId=1)
            trace.sample(at + 2e-4, 0, pid + 4)
            trace.stack(at + 3e-4, at + 2e-4, pid, pid + 4, *range(step + 1, step + 20))
            trace.named(at + 4e-4, pid, pid + 4, "EvaluationStop", sessionId=1)
            trace.switch(at + 5e-4, 0, pid + 4, 0)
        trace.process(second + 0.9, ENDS, pid, "app.exe")
    path, output = trace.save(folder / "long.etl"), folder / f"{seconds}.ispy"
    command = [meter, INFERSPY, "import", path, "-o", output]
    # AddressSanitizer would otherwise hold on to what is freed.
    said = execute(*command, env={"ASAN_OPTIONS": "quarantine_size_mb=0"}, check=True).stderr
    assert read_report(output)["models"][0]["inferences"] == 500 * seconds
    print(f"{path.stat().st_size} bytes: peak of {said.split()[-1]} KB")
    return int(said.split()[-1])


def test_memory_does_not_grow_with_the_file(compile_c, tmp_path):
    meter = compile_c(PEAK_METER)
    assert peak_kb(meter, tmp_path, 100) < peak_kb(meter, tmp_path, 5) + 2048


def test_the_profile_asks_for_what_the_import_reads():
    root = ElementTree.parse(ROOT / "packaging" / "inferspy.wprp").getroot()
    keywords = {keyword.get("Value") for keyword in root.iter("Keyword")}
    assert keywords >= {"ProcessThread", "Loader", "CSwitch", "SampledProfile", "0x400000000001"}
    assert [(p.get("Name"), p.get("Level")) for p in root.iter("EventProvider")] == [(ORT, "5")]
    references = {node.get("Value") for node in root.iter() if node.tag.endswith("Id")}
    assert references == {
        node.get("Id") for node in root.iter() if node.tag.endswith(("Collector", "Provider"))
    }
