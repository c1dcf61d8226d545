"""Findings on real recordings.

A busy machine has real contention, so most of these were made beforehand, on two quiet CPUs, from
bench/workloads/caller.c or caller.py with the fault that each is named for. The rivals were four
`yes`, the quota 0.4 CPUs, and the pools those of three sessions with two threads each. The healthy
one runs flat out on two spinning threads. bench/findings.py plants the same faults live.
"""

import re

import pytest

from harness import NEW_ORT, ROOT, WORKLOADS, inferspy, read_report

RECORDINGS = ROOT / "tests" / "fixtures" / "recordings" / "findings"


def findings_of(name, *options):
    report = read_report(RECORDINGS / f"{name}.ispy", *options)
    return {finding["id"]: finding for finding in report["findings"]}


@pytest.mark.parametrize(
    ("name", "also", "evidence", "advice"),
    [
        ("spin-waste", [], "598 ms of CPU time between its 60", "add_session_config_entry("),
        ("pool-contention", ["spin-waste"], "use 6 threads in all, on 2 CPUs", "allow_spinning"),
        ("pool-contention-without-perf", [], "most likely", "SetIntraOpNumThreads(options, 1)"),
        ("cpu-contention", [], "Busy meanwhile: yes (pid ", "Move yes "),
        ("cpu-throttled", [], "0.40 CPUs in 39 of 39", "SetIntraOpNumThreads(options, 1)"),
        ("cold-start", [], "first inference of hungry.onnx took 7.96 ms", "Before serving"),
    ],
)
def test_the_planted_fault_is_named_and_no_other(name, also, evidence, advice):
    planted = name.removesuffix("-without-perf")
    findings = findings_of(name)
    assert set(findings) == {planted, *also}
    assert evidence in findings[planted]["evidence"]
    assert advice in findings[planted]["advice"]


def test_a_healthy_program_has_no_section():
    assert not findings_of("healthy")
    assert "Findings" not in inferspy("report", RECORDINGS / "healthy.ispy", check=True).stdout


@pytest.mark.parametrize("name", ["pool-contention", "cpu-contention", "cpu-throttled"])
def test_a_moment_is_too_little_evidence(name):
    assert not findings_of(name, "--from", "0.3", "--to", "0.33")


def test_findings_lead_the_text_in_the_order_of_their_cost():
    findings = list(findings_of("pool-contention").values())
    costs = [finding["cost_percent"] for finding in findings]
    assert costs == sorted(costs, reverse=True)
    text = inferspy("report", RECORDINGS / "pool-contention.ispy", check=True).stdout
    section = " ".join(text.split("\n\n")[1].split())
    assert section == "Findings " + " ".join(
        f"{each['id']} {each['cost_percent']:.1f}% of {each['cost_of']} {each['evidence']} "
        f"Fix: {each['advice']}"
        for each in findings
    )


def test_large_inputs_are_named_live_and_the_advised_cap_ends_it(record, models):
    caller = [NEW_ORT.python, WORKLOADS / "caller.py", models / "heavy.onnx", "--pause-ms", 0]
    # So much larger that no load on the machine can hide it.
    before = record(*caller, "--shape", "8x256", "--large-batch", 400)
    (finding,) = (each for each in before.report["findings"] if each["id"] == "input-size")
    assert finding["model"] == "heavy.onnx"
    assert finding["evidence"].startswith("6 of the 60 inferences")
    assert "x[3200,256]" in finding["evidence"]
    assert "input-size" in before.stderr

    cap = "x".join(re.search(r"near x\[(\d+),(\d+)\]", finding["advice"]).groups())
    after = record(*caller, "--shape", cap)
    assert "input-size" not in [each["id"] for each in after.report["findings"]]
    assert [shape["inputs"] for shape in after.model("heavy.onnx")["shapes"]] == ["x[8,256]"]
