"""--config: each key's effect. tests/unit/monitor/test_config.c has the mistakes and the limits."""

# ruff: noqa: F811

import re
import statistics
import struct
import sys
import time

import pytest
from playwright.sync_api import expect

from browser_support import Profiling
from harness import INFERSPY, NEW_ORT, ROOT, Recording, inferspy, read_report, wait_until
from server_support import ANY_PORT, serving
from stack_support import stack_samples
from test_dashboard import single_file
from test_nvml import FIRST, USE_GPU, library  # noqa: F401
from vendor import MIB, clocks, device, steady

EXAMPLE = ROOT / "examples" / "monitoring.yaml"
MANUAL = (ROOT / "docs" / "configuration.md").read_text(encoding="utf-8")
INFER = """
import sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
for _ in range(20): session.run(None, {"x": numpy.ones((2, 64), "f")})
"""
SPIN = [sys.executable, "-c", "print(flush=True)\nwhile True: pass"]
FILE_HEADER_BYTES, CHUNK_HEADER_BYTES = 12, 68


@pytest.fixture
def config(tmp_path):
    """config(text) gives the options that name a file with that text under `monitoring:`."""

    def write(text):
        path = tmp_path / "monitoring.yaml"
        path.write_text(f"monitoring: {{{text}}}\n")
        return ["--config", path]

    return write


@pytest.fixture
def spinner(start):
    process = start(*SPIN)
    process.stdout.readline()
    return process


@pytest.fixture
def py_spy_log(tmp_path):
    """The calls of a py-spy in tmp_path that does nothing else."""
    log, fake = tmp_path / "calls", tmp_path / "py-spy"
    fake.write_text(f'#!/bin/sh\necho "$*" >>{log}\n')
    fake.chmod(0o755)
    return log


def chunks(recording):
    """Each one's stored size, full size and time."""
    at = FILE_HEADER_BYTES
    while at < len(recording):
        stored, full, _, _, _, flushed_ns = struct.unpack_from("<II4q", recording, at + 12)
        yield stored, full, flushed_ns
        at += CHUNK_HEADER_BYTES + stored


def test_check_takes_the_examples_and_starts_nothing(tmp_path):
    paths = [EXAMPLE, ROOT / "packaging" / "systemd" / "monitoring.yaml"]
    for i, text in enumerate(re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)):
        paths.append(tmp_path / f"{i}.yaml")
        paths[-1].write_text(text, encoding="utf-16" if i else "utf-8-sig")
    assert len(paths) > 3
    for path in paths:
        result = inferspy("serve", "--config", path, "--check")
        assert (result.returncode, result.stdout, result.stderr) == (0, f"{path} is valid.\n", "")
    assert {path.suffix for path in tmp_path.iterdir()} == {".yaml"}


def test_the_manual_has_every_key():
    schema = (ROOT / "src" / "monitor" / "config_schema.c").read_text()
    keys = set(re.findall(r"\{KEY\(\w+, (\w+),", schema))
    assert len(keys) > 40
    assert {key for key in keys if not re.search(rf"[`.# ]{key}[`.\n]", MANUAL)} == set()


@pytest.mark.parametrize("command", ["serve", "serve --check", "next", "attach 1", "run true"])
def test_a_mistake_stops_each_command_with_its_line(tmp_path, command):
    path = tmp_path / "typo.yaml"
    path.write_text(EXAMPLE.read_text().replace("buffer_size_mb", "buffer_size"))
    name, *rest = command.split()
    result = inferspy(name, "--config", path, *rest)
    assert result.returncode == 2
    assert result.stderr.startswith(
        f"inferspy: {path}:10: unknown key 'buffer_size' in etw; did you mean 'buffer_size_mb'?\n"
    )


def test_what_a_server_would_refuse_fails_the_check(config, tmp_path):
    for text, said in [
        ("server: {token_file: absent}", str(tmp_path / "absent")),
        ("server: {chat: 'ftp://127.0.0.1'}", "monitoring.yaml:1: "),
    ]:
        result = inferspy("serve", *config(text), "--check")
        assert (result.returncode, said in result.stderr) == (2, True), result.stderr
    assert "absent.yaml" in inferspy("serve", "--config", tmp_path / "absent.yaml").stderr
    elsewhere = inferspy("serve", *config("etw: {enabled: true}"), "--check", check=True)
    assert "ETW is for Windows" in elsewhere.stderr


def test_the_example_records_a_model(record, models):
    command = [NEW_ORT.python, "-c", INFER, models / "dense.onnx"]
    recording = record(*command, options=["--config", EXAMPLE])
    process = recording.report["process"]
    assert recording.model("dense.onnx")["inferences"] == 20
    assert recording.report["recording"]["hz"] == 50
    assert process["cpu_seconds"] > 0 and process["rss_bytes"] and process["io_read_bytes"] > 0
    assert (process["threads"], process["handles"]) == (None, None)
    assert recording.unavailable("handles")[0]["fix"] == "add handles to process.metrics"


def test_metrics_that_are_left_out_are_null_and_flags_win(record, models, config):
    options = config("process: {sampling_rate_hz: 20, metrics: [threads]}, gpu: {backend: nvml}")
    command = [NEW_ORT.python, "-c", INFER, models / "dense.onnx"]
    recording = record(*command, options=["--hz", "200", *options, "--gpu", "none"])
    known = {key for key, value in recording.report["process"].items() if value is not None}
    assert known == {"samples", "threads"}
    model = recording.model("dense.onnx")
    assert (model["inferences"], model["cpu_ms_per_inference"]) == (20, None)
    assert recording.report["recording"]["hz"] == 200
    assert "--gpu none" in recording.unavailable("accelerators")[0]["why"]


def test_gpu_metrics_and_rate(record, config, library, tmp_path):
    env = {
        **library,
        "NVML_STANDIN": "",
        "NVML_STANDIN_PIDS": str(tmp_path / "pid"),
        "NVML_STANDIN_DONE": str(tmp_path / "done"),
    }
    options = config("gpu: {backend: nvml, sampling_rate_hz: 25, metrics: [temperature, memory]}")
    recording = record("sh", "-c", USE_GPU, options=options, env=env)
    gpu = device(recording, FIRST)
    assert gpu["device"]["memory_used_bytes"] == steady(2048 * MIB)
    assert gpu["temperature_c"] == steady(61)
    assert (gpu["utilization_percent"], gpu["power_w"], clocks(gpu)) == (None, None, {})
    resolutions = {
        entry["name"]: entry["resolution_ms"]
        for entry in recording.report["metrics"]
        if entry["scope"] == "device"
    }
    assert resolutions["memory_used"] == 40


def test_continuous_native_stacks(record, config, py_spy_log, tmp_path, context_switches):
    options = config("profiling: {backend: native, trigger: continuous, sampling_rate_hz: 200}")
    burn = "import time\nwhile time.process_time() < 0.3: pass"
    recording = record(sys.executable, "-c", burn, options=options, env={"PATH": str(tmp_path)})
    periods = [sample["duration_ns"] for sample in stack_samples(recording, "native")]
    assert statistics.median(periods) == pytest.approx(5e6, rel=0.1)
    assert not py_spy_log.exists()


def test_py_spy_alone_is_started_as_the_file_says(config, spinner, py_spy_log, tmp_path):
    options = config("profiling: {backend: py-spy, sampling_rate_hz: 37, duration_seconds: 3000}")
    command = [INFERSPY, "serve", *ANY_PORT, *options, "--target", spinner.pid]
    with serving(*command, env={"PATH": str(tmp_path)}) as server:
        began_ns = time.monotonic_ns()
        answer = server.post("/api/v1/stacks", {})
        assert answer.status == 200, answer.text
        assert "--rate 37 " in wait_until(
            lambda: py_spy_log.exists() and py_spy_log.read_text(), "py-spy"
        )
        assert answer.json["stacks"]["until_ns"] > began_ns + 2999e9
        server.post("/api/v1/stop")
        (tmp_path / "saved.ispy").write_bytes(server.get("/api/v1/recording").body)
    assert stack_samples(Recording(tmp_path / "saved.ispy", 0, "", ""), "native") == []


def test_stacks_takes_its_duration_and_format(config, spinner, tmp_path, context_switches):
    options = config(
        "profiling: {backend: native, duration_seconds: 0.2, output_format: flamegraph}"
    )

    def sample():
        result = inferspy("stacks", spinner.pid, *options, "-o", tmp_path / "profile")
        assert "at 100 Hz for 0.2 s" in result.stderr
        return result.returncode == 0  # a busy machine may give it no time

    wait_until(sample, "a profile")
    assert "<svg" in (tmp_path / "profile").read_text()


def test_the_ring_the_listener_and_the_token_come_from_the_file(config, spinner, tmp_path):
    token = "0123456789abcdef0123456789abcdef"
    (tmp_path / "token").write_text(token)
    options = config(
        "process: {sampling_rate_hz: 100}, storage: {max_samples: 50, compression: none},"
        "server: {listen: '127.0.0.1:0', token_file: token}"
    )
    with serving(INFERSPY, "serve", *options, "--target", spinner.pid) as server:
        assert token in server.stderr and ":7477/" not in server.stderr

        def held():
            answer = server.get("/api/v1/recording")
            return answer.body if answer.status == 200 else b""

        first = wait_until(lambda: list(chunks(held())), "a chunk")[0]
        wait_until(lambda: first not in chunks(held()), "the ring to turn over")
        (tmp_path / "saved.ispy").write_bytes(recording := held())
    assert all(stored > full for stored, full, _ in chunks(recording))
    assert read_report(tmp_path / "saved.ispy")["target"]["pid"] == spinner.pid


def test_the_rate_drops_and_says_so_in_the_report_and_on_the_page(config, spinner, tmp_path, visit):
    options = config("adaptive: {high_percent: 0.001, min_rate_hz: 40}")
    path = tmp_path / "saved.ispy"
    with serving(INFERSPY, "serve", *ANY_PORT, *options, "--target", spinner.pid) as server:

        def changes():
            answer = server.get("/api/v1/report")
            return answer.status == 200 and answer.json["overhead"]["rate_changes"]

        wait_until(changes, "a change of rate")
        server.post("/api/v1/stop")
        path.write_bytes(server.get("/api/v1/recording").body)
    report = read_report(path)
    (change,) = report["overhead"]["rate_changes"]
    assert change["hz"] == 40 and change["why"].startswith("from 100 Hz: inferspy took ")
    rss = [m for m in report["metrics"] if (m["name"], m["scope"]) == ("rss", "target")]
    assert [metric["resolution_ms"] for metric in rss] == [25]
    assert "adapted 1 time, down to 40 Hz" in inferspy("report", path).stdout

    ui = Profiling(visit(single_file(path), offline=True))
    expect(ui.track("Sampling rate")).to_contain_text("Set to 100 Hz")
    expect(ui.page.locator("details", has_text="About this recording")).to_contain_text(
        "To 40 Hz, from 100 Hz"
    )
