"""Faults of sessions, memory, storage and providers, planted in real programs, and their findings
on the page. No load on the machine can hide them, or push them off the list of four."""

import json
import re

import pytest
from playwright.sync_api import expect

from browser_support import Profiling
from harness import NEW_ORT, WORKLOADS, inferspy, record_to
from probe_support import PYTHON_PUPPET, Puppet
from vendor import MIB

MISHAPS = [NEW_ORT.python, WORKLOADS / "mishaps.py"]
SERVICE = [NEW_ORT.python, WORKLOADS / "service.py"]
OWN_IDS = {"session-churn", "memory-growth", "cpu-fallback", "device-throttled", "failed-runs"}


def findings(recording):
    assert recording.status == 0, recording.stderr
    return {finding["id"]: finding for finding in recording.report["findings"]}


def memory(recording):
    return recording.model("lookup.onnx")["session_list"][0]["memory"]


@pytest.fixture(scope="module")
def fallback(tmp_path_factory):
    path = tmp_path_factory.mktemp("fallback") / "fallback.ispy"
    return record_to(path, *MISHAPS, "--fault", "fallback", "--runs", 20, "--pause", 0)


def test_a_leak_that_rss_hides_is_found(record):
    recording = record(*MISHAPS, "--fault", "hidden-leak", "--runs", 200)
    assert "RSS hides" in findings(recording)["memory-growth"]["evidence"]
    assert memory(recording)["growth_bytes"] < 8 * MIB


def test_an_arena_step_is_told_from_a_leak_and_the_advice_undoes_it(record):
    command = [*MISHAPS, "--fault", "arena", "--runs", 60]
    grown, mended = record(*command), record(*command, "--mended")
    assert 128 * MIB <= memory(grown)["new_shapes_bytes"] <= memory(grown)["growth_bytes"]
    assert re.search(r"memory +\S+ MiB at creation, \S+ MiB more in runs", grown.stderr)
    finding = findings(grown)["memory-growth"]
    assert "no leak" in finding["evidence"] and "arena_shrinkage" in finding["advice"]
    assert "memory-growth" not in findings(mended)
    before, after = (json.loads(each.stdout)["resident_bytes"] for each in (grown, mended))
    assert after < before - 100 * MIB


def test_a_missing_provider_is_named_and_the_weights_are_the_sessions(fallback):
    assert OWN_IDS & set(findings(fallback)) == {"cpu-fallback"}
    assert "asked for CUDAExecutionProvider" in findings(fallback)["cpu-fallback"]["evidence"]
    assert 16 * MIB <= memory(fallback)["creation_bytes"] < 40 * MIB


def test_another_allocator_makes_memory_unknown_with_the_reason(record, compile_c, models):
    source = """#include <stddef.h>
        void *__libc_malloc(size_t);
        void *malloc(size_t size) { return __libc_malloc(size); }"""
    allocator = compile_c(source, "-shared", "-fPIC")
    orders = [f"create {models / 'dense.onnx'}", "run 3"]
    recording = record(NEW_ORT.python, PYTHON_PUPPET, *orders, env={"LD_PRELOAD": str(allocator)})
    assert set(recording.model("dense.onnx")["session_list"][0]["memory"].values()) == {None}
    assert "allocator" in recording.unavailable("memory by session")[0]["why"]


def test_failures_are_named_with_their_error(record):
    found = findings(record(*SERVICE, "--fault", "failed-runs", "--runs", 20, "--pause", 0))
    assert found["failed-runs"]["cost_percent"] == 10
    assert "Expected: 96" in found["failed-runs"]["evidence"]
    assert "Resize" in found["failed-runs"]["advice"]


def test_evicted_weights_are_read_again_at_each_run(record):
    """Whether that costs a tenth of the latency depends on the disk and the load."""
    recording = record(*MISHAPS, "--fault", "paging", "--runs", 10, "--pause", 0)
    assert recording.status == 0, recording.stderr
    assert memory(recording)["creation_bytes"] < 16 * MIB
    if recording.report["process"]["disk_read_bytes"] < MIB:
        pytest.skip("/var/tmp is not on a disk")
    assert recording.report["process"]["major_faults"] > 100


def test_a_saved_page_leads_with_its_findings_as_text(visit, fallback, tmp_path):
    path = tmp_path / "page.html"
    inferspy("report", fallback.path, "--html", path, check=True)
    text = path.read_text(encoding="utf-8")
    path.write_text(text.replace("The program asked", "\\u003cb>It\\u003c/b> asked"), "utf-8")
    page = visit(path.as_uri())
    rows = page.get_by_role("group", name="Findings").get_by_role("listitem")
    expect(rows).to_have_count(len(findings(fallback)))
    assert [row.get_attribute("data-id") for row in rows.all()] == list(findings(fallback))
    row = rows.filter(has_text="Work fell back to the CPU")
    expect(row).to_contain_text("<b>It</b> asked for CUDAExecutionProvider")
    expect(row).to_contain_text(findings(fallback)["cpu-fallback"]["advice"])
    assert rows.last.bounding_box()["y"] < page.locator(".timeline").bounding_box()["y"]


def test_a_live_page_shows_a_finding_that_arises(visit, serve, models):
    server = serve("run", "--serve", "--stay", "--", NEW_ORT.python, PYTHON_PUPPET)
    program, ui = Puppet(server.process), Profiling(visit(server.url))
    expect(ui.state).to_have_text("Recording")
    churn = ui.page.locator(".finding[data-id=session-churn]")
    expect(churn).to_have_count(0)
    program.do(*[f"create {models / 'dense.onnx'}"] * 12, "run 1")
    server.process.stdin.close()
    expect(churn).to_contain_text("12 sessions of dense.onnx were created for 1 inference.")
