"""Process and thread counters, held against what the program measured of itself."""

import json
import os
import signal
import sys

import pytest

from harness import INFERSPY, NEW_ORT, WORKLOADS, read_report

MIB = 1 << 20

PRELUDE = """
import ctypes, json, os, resource, signal, threading, time
def burn(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until: pass
def name_thread(name): ctypes.CDLL(None).prctl(15, name)
def in_child(work):
    pid = os.fork()
    if pid == 0: work(); os._exit(0)
    return pid
def write(size):
    with open(os.devnull, "wb") as out: out.write(bytes(size))
def tell():
    both = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    print(json.dumps({"cpu": sum(u.ru_utime + u.ru_stime for u in both),
                      "faults": sum(u.ru_minflt + u.ru_majflt for u in both),
                      "switches": sum(u.ru_nvcsw + u.ru_nivcsw for u in both)}), flush=True)
"""


@pytest.fixture(params=["perf", "polling"])
def watch(request, record, deny_perf, context_switches):
    """watch(code) records Python code, once with each source of thread times."""
    if request.param == "perf" and not context_switches:
        pytest.skip("perf is denied on this machine")

    def record_code(code, *options):
        under = [deny_perf] if request.param == "polling" else []
        command = [sys.executable, "-S", "-c", f"{PRELUDE}{code}\ntell(); os._exit(0)"]
        done = record(*command, under=under, options=options)
        assert done.status == 0, done.stderr
        assert request.param in done.stderr
        assert bool(done.unavailable("context switches")) == (request.param == "polling")
        return done.report, json.loads(done.stdout)

    return record_code


def threads_of(report):
    return {t["name"]: t for process in report["processes"] for t in process["threads"]}


def test_each_thread_has_its_name_and_cpu_time(watch):
    report, truth = watch("""
def work(name, seconds): name_thread(name); burn(seconds); time.sleep(0.3)
for job in [(b"heavy", 0.4), (b"cut-\\xe6\\xad", 0.1)]:
    thread = threading.Thread(target=work, args=job); thread.start(); thread.join()
""")
    threads = threads_of(report)
    assert threads["heavy"]["cpu_seconds"] == pytest.approx(0.4, abs=0.05)
    assert threads["cut-\ufffd"]["cpu_seconds"] == pytest.approx(0.1, abs=0.03)
    assert report["process"]["cpu_seconds"] == pytest.approx(truth["cpu"], abs=0.06)
    assert report["process"]["threads"]["max"] == 2


def test_waiting_for_a_cpu_is_seen(watch):
    report, _ = watch("""
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
rival = in_child(lambda: burn(0.6))
name_thread(b"patient"); burn(0.4); os.waitpid(rival, 0); time.sleep(0.2)
""")
    assert threads_of(report)["patient"]["cpu_wait_seconds"] > 0.25


def test_context_switches_of_all_threads_count(watch):
    report, truth = watch("""
def nap():
    for _ in range(500): time.sleep(0.0005)
    time.sleep(0.3)
thread = threading.Thread(target=nap); thread.start(); thread.join()
""")
    assert truth["switches"] >= 500
    assert report["process"]["context_switches"] == pytest.approx(truth["switches"], rel=0.1)


def test_memory_and_handles(watch):
    report, truth = watch("""
files = [open(os.devnull) for _ in range(40)]
block = b"x" * (200 << 20); time.sleep(2.5)
""")
    process = report["process"]
    assert 200 * MIB < process["rss_bytes"]["max"] < 230 * MIB
    assert 200 * MIB < process["pss_bytes"]["max"] <= process["rss_bytes"]["max"]
    assert process["vms_bytes"]["max"] > process["rss_bytes"]["max"]
    assert process["handles"]["max"] == 43
    assert process["page_faults"] == pytest.approx(truth["faults"], abs=150)


@pytest.mark.parametrize("linger", [0, 0.3], ids=["reaped-at-once", "left-a-zombie"])
def test_a_childs_counters_are_counted_once(watch, linger):
    report, truth = watch(f"""
for _ in range(2):
    pid = in_child(lambda: (write(10 << 20), burn(0.3), time.sleep(0.2)))
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT); time.sleep({linger}); os.waitpid(pid, 0)
""")
    process = report["process"]
    assert process["io_write_bytes"] == pytest.approx(20 * MIB, abs=4096)
    assert process["cpu_seconds"] == pytest.approx(truth["cpu"], abs=0.08)
    assert process["page_faults"] == pytest.approx(truth["faults"], abs=150)
    assert len(report["processes"]) == 3


def test_children_that_nobody_waits_for_still_count(watch):
    report, _ = watch("""
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
for _ in range(2):
    in_child(lambda: (write(10 << 20), time.sleep(0.5)))
    try: os.wait()
    except ChildProcessError: pass
""")
    assert report["process"]["io_write_bytes"] == pytest.approx(20 * MIB, abs=4096)


def test_children_too_short_to_sample_still_count(watch):
    report, truth = watch("""
for _ in range(200): os.waitpid(in_child(lambda: (write(1000), burn(0.002))), 0)
""")
    assert report["process"]["cpu_seconds"] == pytest.approx(truth["cpu"], rel=0.1)
    assert report["process"]["io_write_bytes"] == pytest.approx(200_000, abs=4096)


@pytest.mark.parametrize("hz", [1, 100, 1000])
def test_totals_do_not_depend_on_the_rate(watch, hz):
    report, truth = watch("burn(0.3); write(1 << 20); time.sleep(1)", "--hz", str(hz))
    assert report["process"]["cpu_seconds"] == pytest.approx(truth["cpu"], abs=0.05)
    assert report["process"]["io_write_bytes"] == pytest.approx(MIB, abs=4096)
    due = report["duration_s"] * hz
    taken, late = report["process"]["samples"], report["overhead"]["late_samples"]
    assert taken <= due + 2
    assert taken + late >= 0.8 * due


def test_a_main_thread_that_exits_does_not_end_the_process(record, compile_c):
    program = compile_c("""
#include <pthread.h>
#include <time.h>
static void *burn(void *unused) { while (clock() < CLOCKS_PER_SEC / 2) {} return unused; }
int main(void) { pthread_t thread; pthread_create(&thread, 0, burn, 0); pthread_exit(0); }
""")
    (process,) = record(program).report["processes"]
    assert process["cpu_seconds"] == pytest.approx(0.5, abs=0.06)


def test_a_stalled_collector_owns_up_and_keeps_the_totals(start, tmp_path, context_switches):
    if not context_switches:
        pytest.skip("perf is denied on this machine")
    path = tmp_path / "stalled.ispy"
    code = """
print(flush=True); input()
for _ in range(30000): time.sleep(1e-6)
burn(0.2); print(flush=True); input()
for cpu in os.sched_getaffinity(0): os.sched_setaffinity(0, [cpu]); time.sleep(0.1)
tell(); os._exit(0)
"""
    process = start(INFERSPY, "run", "-o", path, sys.executable, "-S", "-c", PRELUDE + code)
    process.stdout.readline()
    os.kill(process.pid, signal.SIGSTOP)
    print(file=process.stdin, flush=True)
    process.stdout.readline()
    os.kill(process.pid, signal.SIGCONT)
    truth = json.loads(process.communicate("\n")[0])
    report = read_report(path)
    assert report["dropped"] > 10_000
    assert report["overhead"]["late_samples"] >= 20
    assert report["process"]["cpu_seconds"] == pytest.approx(truth["cpu"], rel=0.15)
    (thread,) = report["processes"][0]["threads"]
    assert thread["cpu_seconds"] == pytest.approx(truth["cpu"], rel=0.15)


def test_cpu_time_is_not_counted_twice_when_a_reading_is_held_up(record, compile_c):
    slow_cpu_clocks = compile_c(
        """
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
int clock_gettime(clockid_t clock, struct timespec *time)
{
    if (clock < 0) /* another process's */
        usleep(400000);
    return syscall(SYS_clock_gettime, clock, time);
}""",
        "-shared",
        "-fPIC",
    )
    code = f"{PRELUDE}burn(1.5); tell(); os._exit(0)"
    done = record(sys.executable, "-S", "-c", code, env={"LD_PRELOAD": str(slow_cpu_clocks)})
    truth = pytest.approx(json.loads(done.stdout)["cpu"], abs=0.1)
    assert done.report["overhead"]["late_samples"] >= 30
    assert done.report["process"]["cpu_seconds"] == truth
    assert done.report["processes"][0]["cpu_seconds"] == truth


@pytest.mark.parametrize("denied", [False, True], ids=["perf", "polling"])
def test_a_long_name_is_not_cut_as_the_kernel_cuts_it(record, compile_c, deny_perf, denied):
    program = compile_c("#include <unistd.h>\nint main(void) { return usleep(500000); }")
    program = program.rename(program.with_name("Inference.Service.Agent"))
    report = record(program, under=[deny_perf] if denied else []).report
    assert report["target"]["name"] == "Inference.Service.Agent"


def test_a_process_that_cannot_be_read_keeps_its_sessions(record, tmp_path):
    service = [NEW_ORT.python, WORKLOADS / "service.py", "--runs", "5"]
    done = record(*service, env={"INFERSPY_SYSROOT": str(tmp_path)})
    assert done.model("convnet.onnx")["inferences"] == 5
    assert done.report["process"]["rss_bytes"] is None
    assert done.report["process"]["cpu_seconds"] != 0
    assert "INFERSPY_SYSROOT" in done.unavailable("some processes")[0]["fix"]
