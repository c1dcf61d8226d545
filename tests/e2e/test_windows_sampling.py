"""Counters on Windows, held against what the program measured of itself."""

import json
import os
import shutil
from pathlib import Path

import pytest

import wine
from harness import HOSTS, wait_until

MIB = 1 << 20


@pytest.fixture(scope="module")
def workload(tmp_path_factory):
    program = tmp_path_factory.mktemp("workload") / "workload.exe"
    return wine.compile_program(program, HOSTS / "windows" / "workload.c")


@pytest.fixture
def watch(record_windows, workload):
    """watch(role) gives the recording, and what each process said of itself, by its role."""

    def record_role(role, *options, program=workload):
        done = record_windows(program, role, options=options)
        assert done.status == 0, done.stderr
        return done, {told["role"]: told for told in map(json.loads, done.stdout.splitlines())}

    return record_role


def about(seconds):
    """Clock ticks are 10 ms here, and a process still works a little after it has told its time."""
    return pytest.approx(seconds, abs=0.07)


def resolution_ms(report, scope, name):
    (metric,) = [m for m in report["metrics"] if (m["scope"], m["name"]) == (scope, name)]
    return metric["resolution_ms"]


def test_each_thread_has_its_name_and_cpu_time(watch):
    done, truth = watch("threads")
    (process,) = done.report["processes"]
    threads = {thread["name"]: thread for thread in process["threads"]}
    assert set(threads) == {"workload.exe", "heavy", "推理 🚀"}
    assert threads["heavy"]["cpu_seconds"] == pytest.approx(0.4, abs=0.03)
    assert threads["推理 🚀"]["cpu_seconds"] == pytest.approx(0.15, abs=0.03)
    assert done.report["process"]["cpu_seconds"] == about(truth["threads"]["cpu"])
    assert done.report["process"]["threads"]["min"] == 1
    assert done.report["process"]["threads"]["max"] == 2
    assert done.report["process"]["cpu_wait_seconds"] is None
    assert len(done.unavailable("waiting time")) == 1


def test_threads_too_brief_to_read_still_count_for_their_process(watch):
    done, truth = watch("churn")
    assert truth["churn"]["cpu"] > 0.3
    assert done.report["process"]["cpu_seconds"] == about(truth["churn"]["cpu"])


def test_many_threads_are_read_less_often(watch):
    done, _ = watch("crowd")
    assert done.report["process"]["threads"]["max"] == 101
    assert resolution_ms(done.report, "target", "threads") == 30
    assert resolution_ms(done.report, "target", "rss") == 10


def test_children_count_once_also_when_they_leave_the_job(watch):
    done, truth = watch("family")
    processes = {process["pid"]: process for process in done.report["processes"]}
    assert len(done.report["processes"]) == len(truth) == 4
    for told in truth.values():
        assert processes[told["pid"]]["name"] == "workload.exe"
        assert processes[told["pid"]]["cpu_seconds"] == about(told["cpu"])
    for child, parent in [("parent", "family"), ("burn", "parent"), ("breakaway", "family")]:
        assert processes[truth[child]["pid"]]["parent_pid"] == truth[parent]["pid"]
    total = sum(process["cpu_seconds"] for process in processes.values())
    assert done.report["process"]["cpu_seconds"] == pytest.approx(total, abs=0.02)


def test_memory_is_the_programs_and_what_is_not_counted_is_unavailable(watch):
    done, truth = watch("resources")
    used, told = done.report["process"], truth["resources"]
    assert told["rss"] > 64 * MIB
    assert used["rss_bytes"]["max"] == pytest.approx(told["rss"], abs=4 * MIB)
    assert used["private_bytes"]["max"] == pytest.approx(told["private"], abs=4 * MIB)
    assert used["vms_bytes"]["max"] > (1024 + 64) * MIB
    assert "private bytes" in done.stderr
    assert used["pss_bytes"] is used["major_faults"] is done.report["cgroup"] is None
    # The program did all of these, so a 0 that it was told means that the system does not count.
    for what, figure, own in [
        ("process I/O", used["io_write_bytes"], told["written"]),
        ("page faults", used["page_faults"], told["faults"]),
        ("handles", used["handles"] and used["handles"]["max"], told["handles"]),
    ]:
        assert figure == (pytest.approx(own, rel=0.05) if own else None)
        assert bool(done.unavailable(what)) == (not own)


def test_a_sleeping_program_is_not_given_the_collectors_time(watch):
    done, truth = watch("sleep", "--hz", "1000")
    assert done.report["process"]["cpu_seconds"] == pytest.approx(truth["sleep"]["cpu"], abs=0.03)
    assert done.report["overhead"]["cpu_seconds"] > 0


@pytest.mark.parametrize("hz", [5, 200])
def test_the_rate_is_as_asked(watch, hz):
    done, truth = watch("burn", "--hz", str(hz))
    report = done.report
    assert resolution_ms(report, "target", "rss") == 1000 / hz
    due = report["duration_s"] * hz
    taken, late = report["process"]["samples"], report["overhead"]["late_samples"]
    assert taken <= due + 3
    assert taken + late > due / 2
    assert report["process"]["cpu_seconds"] == about(truth["burn"]["cpu"])


def test_a_programs_name_is_unicode(watch, workload, tmp_path):
    program = shutil.copy(workload, tmp_path / "modèle 推理.exe")
    done, _ = watch("sleep", program=program)
    assert done.report["target"]["name"] == "modèle 推理.exe"


def test_the_machine_is_measured_or_unavailable(watch):
    done, truth = watch("burn")
    system = done.report["system"]
    assert [cpu["cpu"] for cpu in system["cpus"]] == [str(n) for n in range(system["cpu_count"])]
    share = system["cpu_percent"]["mean"] / 100
    assert share * system["cpu_count"] * done.report["duration_s"] > 0.7 * truth["burn"]["cpu"]
    each = [cpu["cpu_percent"]["mean"] for cpu in system["cpus"]]
    assert system["cpu_percent"]["mean"] == pytest.approx(sum(each) / len(each), abs=3)
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert system["memory_total_bytes"] == pytest.approx(total, rel=0.01)
    assert 0 < system["memory_percent"]["mean"] < 100
    assert system["disk_read_bytes"] is None
    assert "Wine" in done.unavailable("system disk I/O")[0]["fix"]
    assert (system["net_rx_bytes"] is None) == bool(done.unavailable("system network I/O"))


def test_doctor_agrees_with_a_recording(watch):
    done, _ = watch("sleep")
    checks = json.loads(wine.inferspy("doctor", "--json").stdout)["checks"]
    works = {check["what"]: check["works"] for check in checks}
    assert works["process memory"] and works["thread counters"] and works["system CPU"]
    assert not works["cycle counts"]
    for what in ["cycle counts", "process I/O", "handles", "short-lived children"]:
        assert works[what] == (not done.unavailable(what))


def test_the_program_runs_on_when_inferspy_is_killed(start_windows, workload):
    run = start_windows(wine.need_inferspy(), "run", "--", workload, "wait")
    assert json.loads(run.stdout.readline())["role"] == "ready"
    # Wine's launchers replace themselves, so this is inferspy.exe's own Linux process.
    assert b"inferspy.exe" in Path(f"/proc/{run.pid}/cmdline").read_bytes()
    run.kill()
    wait_until(lambda: run.poll() is not None)
    run.stdin.write("\n")
    run.stdin.flush()
    assert [json.loads(run.stdout.readline())["role"] for _ in range(2)] == ["burn", "wait"]
