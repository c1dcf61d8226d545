"""Why runs were slow, on a real runtime: in the report, from the API and on the page.

Load adds waiting to any run, so these assert only what it cannot hide. The exact splits are in
tests/unit/analysis/test_causes.c.
"""

import json
import os
import re

import pytest
from playwright.sync_api import expect

from browser_support import Profiling
from harness import (
    INFERSPY,
    MADE_UP_RECORDING,
    NEW_ORT,
    ROOT,
    WORKLOADS,
    execute,
    inferspy,
    need_path,
    read_report,
    record_to,
)
from server_support import ANY_PORT, serving

LARGE = "x[24,3,96,96]"
WHY = "Why it took this long"
RIVAL = "<b>rival"
PINNED = ["taskset", "-c", min(os.sched_getaffinity(0))]


@pytest.fixture(scope="module")
def caller(tmp_path_factory):
    model = tmp_path_factory.mktemp("causes") / "net.onnx"
    write = f"import service; service.write_model({str(model)!r})"
    execute(NEW_ORT.python, "-B", "-c", write, cwd=WORKLOADS, check=True)
    return [NEW_ORT.python, WORKLOADS / "caller.py", model, "--shape", "1x3x96x96"]


@pytest.fixture(scope="module")
def batches(caller, tmp_path_factory):
    """Thirty runs, of which every tenth has a large batch."""
    path = tmp_path_factory.mktemp("causes") / "batches.ispy"
    return record_to(path, *caller, "--requests", 30, "--large-batch", 24, check=True)


@pytest.fixture(scope="module")
def viewer(batches):
    with serving(INFERSPY, "view", batches.path, *ANY_PORT) as server:
        yield server


def test_a_large_input_is_named_and_cold_runs_are_apart(batches):
    model = batches.model("net.onnx")
    assert (model["cold"]["inferences"], model["warm"]["inferences"]) == (1, 29)
    assert model["typical_ms"] == pytest.approx(model["warm"]["latency_ms"]["p50"])
    assert model["lost_ms"]["input-size"] > 0
    for run in model["slowest"]:
        parts = {cause: ms for cause, ms in run["split_ms"].items() if ms is not None}
        assert sum(parts.values()) == pytest.approx(run["excess_ms"], abs=1e-4)
        assert run["cause"] is None or parts[run["cause"]] == max(parts.values())
        assert run["input_size_ratio"] == (24 if run["inputs"] == LARGE else 1)
        assert run["inputs"] == LARGE or parts["input-size"] == 0
        assert run["split_ms"]["device-busy"] is None
    assert sum(run["split_ms"]["input-size"] > 0 for run in model["slowest"]) == 3
    assert re.search(r"cold +first run .*; warm p50", batches.stderr)
    assert re.search(r"slowest +\S+ m?s at \S+ s: \+", batches.stderr)


@pytest.mark.parametrize("with_perf", [True, False])
def test_the_process_that_had_the_cpu_is_named(
    caller, record, start, deny_perf, tmp_path, with_perf
):
    (tmp_path / RIVAL).symlink_to("/bin/sh")
    rival = start(*PINNED, tmp_path / RIVAL, "-c", "while :; do :; done")
    # The pauses keep it going long enough to be looked into, however fast the machine is.
    work = [*PINNED, *caller, "--shape", "4x3x96x96", "--requests", 30, "--pause-ms", 25]
    model = record(*work, under=[] if with_perf else [deny_perf], check=True).model("net.onnx")
    assert model["lost_ms"]["cpu-contention"] > 0
    assert (rival.pid, RIVAL) in [(each["pid"], each["name"]) for each in model["rivals"]]
    assert model["session_list"][0]["pid"] not in [each["pid"] for each in model["rivals"]]


def test_pools_that_share_a_cpu_delay_each_other(caller, record, context_switches):
    options = ["--sessions", 2, "--threads", 2, "--spinning", 1, "--requests", 12]
    lost = record(*PINNED, *caller, *options, check=True).model("net.onnx")["lost_ms"]
    assert lost["pool-contention"] > 0 if context_switches else lost["pool-contention"] is None


def test_one_session_has_no_other_pool(batches, context_switches):
    lost = batches.model("net.onnx")["lost_ms"]
    assert lost["pool-contention"] == (0 if context_switches else None)


def test_an_older_recording_is_explained_as_far_as_it_can_be():
    report = read_report(ROOT / "tests" / "fixtures" / "recordings" / "version-1-linux.ispy")
    lost = report["models"][0]["lost_ms"]
    assert lost["pool-contention"] is None
    assert lost["cpu-contention"] >= 0


def test_the_api_explains_any_run(batches, viewer):
    runs = [row for row in batches.records if row.get("name") == "inference"]
    for run in (runs[0], min(runs, key=lambda row: row["duration_ns"])):
        middle = run["time_s"] + run["duration_ns"] / 2e9
        why = viewer.get(f"/api/v1/explain?session={run['session']}&at={middle}").json
        assert why["latency_ms"] == pytest.approx(run["duration_ns"] / 1e6)
        assert why["cold"] == (run is runs[0])
    assert (why["cause"], why["excess_ms"]) == (None, 0)

    slowest = batches.model("net.onnx")["slowest"][0]
    why = viewer.get(f"/api/v1/explain?session={slowest['session']}&at={slowest['at_s']}").json
    assert why == {key: slowest[key] for key in why}


@pytest.mark.parametrize(
    ("query", "status", "cause"),
    [
        ("at=1", 400, "must both be given"),
        ("session=1", 400, "must both be given"),
        ("session=x&at=1", 400, "`session` takes a session's id"),
        ("session=4294967297&at=1", 400, "`session` takes a session's id"),
        ("session=1&at=-1", 400, "`at` takes seconds"),
        ("session=1&at=9999", 404, "no inference of that session"),
    ],
)
def test_a_bad_question_is_told_why(viewer, query, status, cause):
    answer = viewer.get(f"/api/v1/explain?{query}")
    assert (answer.status, cause in answer.json["error"]) == (status, True)


@pytest.mark.parametrize("saved", [False, True])
def test_a_click_shows_the_split(batches, viewer, visit, tmp_path, saved):
    path = tmp_path / "page.html"
    inferspy("report", batches.path, "--html", path, check=True)
    ui = Profiling(visit(path.as_uri() if saved else viewer.url))
    slowest = batches.model("net.onnx")["slowest"]
    place = next(i for i, run in enumerate(slowest) if run["inputs"] == LARGE)
    ui.model("net.onnx").get_by_role("button").nth(place).click()
    why = ui.details.get_by_role("region", name=WHY)
    expect(why.get_by_role("row").filter(has_text="A larger input")).to_be_visible()
    expect(why).to_contain_text(re.compile(r"Its inputs are 24(\.0+)? times the typical size"))


def test_a_saved_page_explains_a_bounded_number_of_runs(tmp_path):
    path = tmp_path / "long.ispy"
    execute(need_path(MADE_UP_RECORDING), path, 60, 5000, check=True)
    page = inferspy("report", path, "--html", "-", check=True).stdout
    (text,) = re.findall(r'id="explanations">(.*?)</script>', page, re.DOTALL)
    explained = {(run["session"], run["at_s"]) for run in json.loads(text)}
    models = read_report(path)["models"]
    assert len(explained) == sum(
        min(m["warm"]["inferences"] + m["cold"]["inferences"], 500) for m in models
    )
    assert explained >= {(run["session"], run["at_s"]) for m in models for run in m["slowest"]}
