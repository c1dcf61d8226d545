"""libinferspy and its Python binding, as programs use them."""

import ctypes
import json
import math
import os
import re
import sys
from array import array

import pytest
from playwright.sync_api import expect

import harness
from browser_support import Profiling
from harness import HOSTS, NEW_ORT, ROOT, execute, need_program, read_records, read_report
from library_support import by_name, check_c_report, check_python_report
from perfetto_support import read_trace

BUILD = ROOT / "build"
LIBRARY = BUILD / "libinferspy.so"
HEADER = (ROOT / "include" / "inferspy.h").read_text(encoding="utf-8")
ENVIRONMENT = {
    "PYTHONPATH": str(ROOT / "python"),
    "INFERSPY_LIBRARY": str(LIBRARY),
    "ORT_DISABLE_TELEMETRY": "1",
}


@pytest.fixture(scope="module")
def inferspy():
    """The binding, in this process."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "python")
        patch.setenv("INFERSPY_LIBRARY", str(LIBRARY))
        import inferspy

        inferspy.version()
    return inferspy


def run_python_host(models, folder, order, under=()):
    words = *under, NEW_ORT.python, HOSTS / "library_host.py", models, folder, order
    return json.loads(execute(*words, env=ENVIRONMENT, check=True).stdout)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("library")


@pytest.fixture(scope="module")
def said(models, folder):
    return run_python_host(models, folder, "early")


@pytest.fixture
def saved(said, folder):
    return folder / "first.ispy"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installed tree, which has been moved since."""
    base = tmp_path_factory.mktemp("installed")
    execute("cmake", "--install", BUILD, "--prefix", base / "before", check=True)
    return (base / "before").rename(base / "after")


def test_a_program_sees_its_own_inferences_and_spans(said):
    check_python_report(said, "early")
    assert said["child_count"] == 5


def test_so_it_does_with_a_later_import_and_without_perf(models, tmp_path, deny_perf):
    check_python_report(run_python_host(models, tmp_path, "late", [deny_perf]), "late")


def test_metrics_and_statistics_agree_with_the_report(said):
    latest, statistics, report = said["latest"], said["statistics"], said["report"]
    assert (latest["failed_inferences"], latest["is_running"]) == (1, True)
    assert 1 << 20 < latest["rss_bytes"] <= latest["vms_bytes"] and latest["threads"] > 1
    assert latest["gpu_percent"] is None
    assert (statistics["inferences"], statistics["failed_inferences"]) == (38, 1)
    assert statistics["cpu_seconds"] == pytest.approx(report["process"]["cpu_seconds"])
    assert statistics["rss_bytes_max"] == report["process"]["rss_bytes"]["max"]
    slowest = max(model["latency_ms"]["max"] for model in report["models"])
    assert statistics["latency_max_ms"] == pytest.approx(slowest)
    assert report["overhead"]["cpu_seconds"] is None


def test_a_second_monitor_says_who_has_the_inferences(said):
    assert "another monitor" in by_name(said["second"], "what")["sessions"]["why"]
    assert said["second_count"] is None


def test_the_commands_read_what_it_saves(said, saved, folder, inferspy):
    assert read_report(saved) == said["report"] == inferspy.Recording(saved).get_report()
    assert inferspy.Recording(saved).get_statistics() == said["statistics"]
    running = read_report(folder / "running.ispy")
    assert running["complete"] and said["running"]["complete"]
    assert running["marks"] == said["running"]["marks"] == said["report"]["marks"]
    text = harness.inferspy("report", saved, check=True).stdout
    assert re.search(r"Marked spans\n(.*\n)*  request +15 ", text)


def test_spans_are_in_the_trace_and_on_the_page(saved, tmp_path, visit):
    trace, page = tmp_path / "trace", tmp_path / "page.html"
    harness.inferspy("export", saved, "--format", "perfetto", "-o", trace, check=True)
    assert sum(one.name == "request" for one in read_trace(trace).slices) == 15

    harness.inferspy("report", saved, "--html", page, check=True)
    load = next(one for one in read_records(saved) if one.get("subject") == "load <b>é")
    ui = Profiling(visit(page.as_uri()))
    ui.page.mouse.click(*ui.point("load <b>é", load["time_s"] + load["duration_ns"] / 2e9))
    expect(ui.heading).to_contain_text("Marked span")
    expect(ui.details).to_contain_text("load <b>é")
    expect(ui.track("Chat responses")).to_have_count(0)


@pytest.mark.parametrize("kind", ["samples", "inferences", "spans", "marks", "notes", "operators"])
def test_columns_hold_what_the_export_does(saved, inferspy, kind):
    record, name = ("span", "inference") if kind == "inferences" else (kind[:-1], None)
    rows = [row for row in read_records(saved) if row["record"] == record]
    rows = [row for row in rows if name in (None, row["name"])]
    columns = inferspy.Recording(saved).columns(kind)
    assert {len(values) for values in columns.values()} == {len(rows)}
    del columns["wall_time_s"]
    for key, values in columns.items():
        found = [None if isinstance(v, float) and math.isnan(v) else v for v in values]
        assert found == [row.get(key) for row in rows], key


def test_pandas_takes_the_columns(saved, inferspy):
    import pandas

    recording = inferspy.Recording(saved)
    frame = pandas.DataFrame(recording.columns("inferences"))
    assert frame.groupby("subject").size().to_dict() == {"dense": 7, "heavy.onnx": 31}
    assert (frame.duration_ns.dtype, frame.time_s.dtype) == ("int64", "float64")
    assert frame.wall_time_s.max() == pytest.approx(saved.stat().st_mtime, abs=3600)
    cut_s = frame[frame.subject == "dense"].time_s.min() - 1e-7
    assert recording.columns("inferences", from_s=cut_s)["subject"] == ["dense"] * 7
    assert recording.columns("operators")["duration_ns"] == array("q")


def test_another_process_is_monitored_to_its_end(inferspy, start):
    script = "import sys; held = b'x' * (60 << 20); print(flush=True); input(); sys.exit(3)"
    program = start(sys.executable, "-c", script)
    program.stdout.readline()
    with inferspy.Monitor(program.pid, gpu="none", counters_only=True) as monitor:
        now = monitor.get_latest_metrics()
        assert now["rss_bytes"] > 60 << 20 and not now["target_has_ended"]
        assert now["inferences"] is None
        program.communicate("\n")
        harness.wait_until(lambda: monitor.get_latest_metrics()["target_has_ended"])
    target = monitor.get_report()["target"]
    assert (target["pid"], target["state"]) == (program.pid, "exited")
    with pytest.raises(inferspy.TargetError, match=str(program.pid)):
        monitor.start()


def test_a_monitor_leaves_its_process_as_it_was(inferspy):
    def state():
        with open("/proc/thread-self/status", encoding="utf-8") as status:
            signals = re.findall("Sig(?:Blk|Ign).*", status.read())
        with open("/proc/self/limits", encoding="utf-8") as limits:
            return signals, limits.read(), set(os.listdir("/proc/self/fd"))

    signals, limits, files = state()
    with inferspy.Monitor(gpu="none", counters_only=True):
        assert state()[:2] == (signals, limits)
    assert state()[2] <= files


def test_bad_input_is_named(inferspy, saved, tmp_path):
    text = tmp_path / "text"
    text.write_text("no recording at all")
    idle, recording = inferspy.Monitor(), inferspy.Recording(saved)
    for call, error, words in [
        (lambda: inferspy.Monitor(sampling_rate_hz=1001), ValueError, "1 to 1000"),
        (lambda: inferspy.Monitor(sampling_rate_hz=2**32 + 1), ValueError, "sampling_rate_hz"),
        (lambda: inferspy.Monitor(buffer_bytes=5), ValueError, "64 KiB"),
        (lambda: inferspy.Monitor(gpu="voodoo"), ValueError, "voodoo"),
        (lambda: inferspy.Monitor("a\0b"), ValueError, "NUL"),
        (inferspy.Monitor(tmp_path / "absent").start, inferspy.TargetError, "absent"),
        (idle.get_latest_metrics, inferspy.StateError, "not been started"),
        (idle.get_statistics, inferspy.StateError, "not been started"),
        (idle.span("x" * 257).__enter__, ValueError, "256 bytes"),
        (inferspy.Recording(text).get_report, OSError, "recording"),
        (lambda: recording.columns("rows"), ValueError, "not rows"),
        (lambda: recording.columns("marks", from_s=math.nan), ValueError, "range"),
    ]:
        with pytest.raises(error, match=words):
            call()


def test_the_binding_has_the_headers_fields(inferspy):
    def fields(name):
        body = re.search(rf"struct inferspy_{name} {{(.*?)}}", HEADER, re.DOTALL)[1]
        return re.findall(r"(\w+)[,;]", re.sub(r"/\*.*?\*/", "", body, flags=re.DOTALL))

    assert fields("metrics") == ["size", *inferspy.Metrics.__annotations__]
    assert fields("statistics") == ["size", *inferspy.Statistics.__annotations__]
    for name in ("Options", "Column"):
        struct: ctypes.Structure = getattr(inferspy._library, name)
        assert fields(name.lower()) == [field[0] for field in struct._fields_]


@pytest.mark.parametrize(
    "words", [["-D", LIBRARY], ["-g", BUILD / "libinferspy.a"]], ids=["so", "a"]
)
def test_only_the_headers_names_are_visible(words):
    listed = execute("nm", "--defined-only", *words, check=True).stdout
    declared = re.findall(r"\nINFERSPY_API [\w *]+?(\w+)\(", HEADER)
    assert sorted(re.findall(r" [B-Z] (\w+)", listed)) == sorted(declared)


def test_a_c_program_links_statically_through_pkg_config(prefix, models, tmp_path):
    env = {"PKG_CONFIG_PATH": str(next(prefix.rglob("inferspy.pc")).parent)}
    ask = need_program("pkg-config"), "--cflags", "--libs", "--static", "inferspy"
    flags = execute(*ask, env=env, check=True).stdout.replace("-linferspy", "-l:libinferspy.a")
    program = harness.compile_program(
        prefix / "bin" / "host",
        HOSTS / "library_host.c",
        "-DWITH_RUNTIME",
        *flags.split(),
        *NEW_ORT.link_flags(tmp_path),
    )
    result = execute(
        program, tmp_path / "c.ispy", models / "dense.onnx", env=ENVIRONMENT, check=True
    )
    check_c_report(json.loads(result.stdout))
    assert result.stderr == ""


def test_the_example_builds_through_the_cmake_package(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.18)
        project(user C)
        find_package(inferspy 0.1 REQUIRED)
        foreach(kind inferspy static)
          add_executable(with_${{kind}} "{ROOT}/examples/monitor.c")
          target_link_libraries(with_${{kind}} inferspy::${{kind}})
        endforeach()""")
    execute("cmake", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}", ".", cwd=tmp_path, check=True)
    execute("ninja", cwd=tmp_path, check=True)
    for kind in ("static", "inferspy"):
        execute(tmp_path / f"with_{kind}", tmp_path / "out.ispy", check=True)
        report = read_report(tmp_path / "out.ispy")
        assert report["marks"][0]["count"] == 20
    assert "sessions" not in by_name(report["unavailable"], "what"), "the hook was not found"


def test_under_run_the_outer_recording_keeps_the_inferences(record, models, tmp_path):
    example = NEW_ORT.python, ROOT / "examples" / "monitor.py", models / "dense.onnx"
    outer = record(*example, env=ENVIRONMENT)
    assert (outer.status, outer.model("dense.onnx")["inferences"]) == (0, 200)
    assert outer.stdout.startswith("None inferences")


def test_json_does_not_follow_the_programs_locale(saved, tmp_path):
    (tmp_path / "source").write_text(
        'LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n'
    )
    execute(need_program("localedef"), "-c", "-i", tmp_path / "source", tmp_path / "comma")
    script = f"""if True:
        import inferspy, json, locale
        locale.setlocale(locale.LC_NUMERIC, "comma")
        assert locale.localeconv()["decimal_point"] == ","
        print(json.dumps(inferspy.Recording({str(saved)!r}).get_report()["models"]))"""
    result = execute(sys.executable, "-c", script, env={**ENVIRONMENT, "LOCPATH": str(tmp_path)})
    if "unsupported locale" in result.stderr:
        pytest.skip("localedef lacks the character maps of the `locales` package")
    assert json.loads(result.stdout) == read_report(saved)["models"], result.stderr
