"""`compare` and `report --fail-if`.

Two live runs on a loaded machine are never equally fast, so exact figures and rates come from the
recordings of tests/hosts/made_up_runs.c, whose noise is seeded.
"""

import itertools
import json
import re

import pytest

from harness import NEW_ORT, ROOT, WORKLOADS, execute, inferspy, need_path


def make_up(path, *words):
    words = [word for text in words for word in text.split(" ")]
    if not any(word.startswith("model=") for word in words):
        words.append("model=/models/net.onnx")
    execute(need_path(ROOT / "build/made_up_runs"), path, *words, check=True)
    return path


@pytest.fixture
def made(tmp_path):
    """made("ms=5 runs=100") gives a recording."""
    paths = (tmp_path / f"{number}.ispy" for number in itertools.count())
    return lambda *words: make_up(next(paths), *words)


def compared(*arguments):
    return json.loads(inferspy("compare", *arguments, "--json", check=True).stdout)


def p50_of(*arguments):
    return compared(*arguments)["models"][0]["latency_ms"]["p50"]


def width(change):
    return change["high_percent"] - change["low_percent"]


def gate(a, b, *conditions):
    return inferspy("compare", a, b, *(f"--fail-if={condition}" for condition in conditions))


def test_each_figure_changes_by_what_was_planted(made):
    gpu = "providers=CUDAExecutionProvider"
    a = made(gpu, "ms=4 cpu=1 rss_mib=100 watts=50 operator_type=Conv")
    b = made(gpu, "ms=5 cpu=2 rss_mib=150 watts=20 operator_type=Conv")
    result = compared(a, b)
    (model,) = result["models"]
    conv, relu = model["operators"]
    assert (conv["type"], relu["type"]) == ("Conv", "Relu")
    for change, before, after in [
        *((model["latency_ms"][name], 4, 5) for name in ["p50", "p95", "p99", "mean"]),
        (model["cpu_ms_per_inference"], 4, 10),
        (model["joules_per_inference"], 0.2, 0.1),
        (result["rss_bytes"], 100 << 20, 150 << 20),
        (conv, 3, 4),
        (relu, 1, 1),
    ]:
        assert (change["a"], change["b"]) == pytest.approx((before, after), rel=0.01)
        percent = 100 * (after / before - 1)
        assert change["change_percent"] == pytest.approx(percent, abs=1)
        assert change["low_percent"] < percent < change["high_percent"]
        assert change["significant"] == (before != after)
    text = inferspy("compare", a, b, check=True).stdout
    assert re.search(r"latency p95 +4.00 ms +5.00 ms +\+25.0% +\+1\d.\d% to \+3\d.\d% +worse", text)
    assert re.search(r"energy per inference +200 mJ +100 mJ +-50.0% .* better", text)
    assert "assumed to be 3%" in " ".join(text.split())


def test_a_gate_fails_only_past_its_limit_and_past_noise(made):
    a, slower, slightly = made("ms=4"), made("ms=5 rss_mib=120"), made("ms=4.2")
    for figure in ["p50", "p95", "p99", "mean", "cpu", "rss", "net.onnx:p95"]:
        assert gate(a, slower, f"{figure}>10%").returncode == 3
        assert gate(a, slower, f"{figure} > 30 %").returncode == 0
        assert gate(slower, a, f"{figure}>10%").returncode == 0
    assert gate(a, slower, "p95>10%", "p50>90%").returncode == 3
    assert gate(a, slower, "p50>90%, p95>10%").returncode == 3
    unclear = gate(a, slightly, "p50>1%")
    assert unclear.returncode == 0
    assert "unclear  p50>1% on net.onnx: +5.0%" in unclear.stdout
    assert inferspy("compare", a, slightly, "--fail-if=p50>1%", "--drift=0.5").returncode == 3


def test_a_slower_tail_fails_the_tail_alone(made):
    a, b = made("jitter=0.02"), made("seed=2 jitter=0.02 tail=1")
    assert gate(a, b, "p95>10%").returncode == 3
    assert gate(a, b, "p50>10%").returncode == 0


def test_a_brief_peak_of_memory_counts(made):
    peaked = made("model=n rss_mib=200 runs=1 model=n rss_mib=100 runs=400 model=n")
    assert gate(made("model=n"), peaked, "rss>10%").returncode == 3


@pytest.mark.parametrize(
    "noise", ["jitter=0.05 drift=0.03", "jitter=0.02 wander=0.03 drift=0.02 tail=2 tail_every=50"]
)
def test_rates_with_one_recording_a_side(made, noise):
    false_alarms = caught = 0
    for seed in range(20):
        a = made(noise, f"runs=1000 seed={seed}")
        same, slower = (made(noise, f"runs=1000 seed={seed + 100} ms={ms}") for ms in (5, 6.25))
        false_alarms += gate(a, same, "p95>0%").returncode != 0
        caught += gate(a, slower, "p95>10%").returncode == 3
    assert false_alarms <= 1
    assert caught >= 19


def test_noise_that_lasts_widens_the_interval(made):
    def widths(noise):
        a, b = (made(noise, f"runs=2000 seed={seed}") for seed in (1, 2))
        return map(width, compared(a, b, "--drift=0")["models"][0]["latency_ms"].values())

    for brief, lasting in zip(widths("jitter=0.1"), widths("wander=0.1 memory=100"), strict=True):
        assert lasting > 3 * brief


def test_several_recordings_measure_the_drift(made):
    steady = [made(f"ms={ms}") for ms in (5, 5, 5, 5, 5.4, 5.4, 5.4, 5.4)]
    assert not p50_of(steady[0], steady[4])["significant"]
    change = p50_of(*steady[:4], "--vs", *steady[4:])
    assert change["significant"]
    assert change["change_percent"] == pytest.approx(8)
    drifting = [made(f"ms={ms}") for ms in (4, 5, 6, 5, 6, 7)]
    assert p50_of(drifting[0], drifting[3])["significant"]
    assert not p50_of(*drifting[:3], "--vs", *drifting[3:])["significant"]


def test_sides_that_took_turns_are_compared_in_pairs(made):
    swings = (4, 7, 5, 8, 4.5, 6)
    a, b = [made(f"ms={ms}") for ms in swings], [made(f"ms={ms * 1.15:.3f}") for ms in swings]
    change = p50_of(*a, "--vs", *b)
    assert change["significant"]
    assert change["change_percent"] == pytest.approx(15, abs=1)
    # The assumed drift of 3% alone, over six pairs.
    assert width(change) == pytest.approx(8, abs=0.5)
    assert not p50_of(*a, "--vs", *b[1:], b[0])["significant"]
    assert not p50_of(*a[:5], "--vs", *b[:5])["significant"]


def test_warm_up_is_left_out(made):
    a, b = made(), made("cold=10 loading_mib=900")
    result = compared(a, b)
    (model,) = result["models"]
    assert model["b"] == {"model": "net.onnx", "inferences": 358, "warm_up": 42, "failed": 0}
    assert model["latency_ms"]["p99"]["change_percent"] == 0
    assert result["rss_bytes"]["change_percent"] == 0
    for options, left_out in [(["--warm-up=0"], 0), (["--warm-up=7"], 7)]:
        (model,) = compared(a, b, *options)["models"]
        assert model["b"]["warm_up"] == left_out
        assert model["latency_ms"]["p99"]["b"] == pytest.approx(50, rel=0.01)
    (model,) = compared(a, a, "--warm-up=0", "--from=0.6", "--to=1.1")["models"]
    assert model["a"]["inferences"] == 100


def test_each_session_warms_up_unless_all_are_brief(made):
    (model,) = compared(made(), made("cold=10 session_runs=20"))["models"]
    assert model["latency_ms"]["p99"]["change_percent"] == 0
    (model,) = compared(made(), made("cold=10 session_runs=1"))["models"]
    assert model["latency_ms"]["p50"]["b"] == 50


def test_map_pairs_models_of_different_names(made):
    a = made("operator_type=MatMul model=fp32.onnx model=both.onnx")
    b = made("operator_type=MatMulInteger model=both.onnx ms=2.5 model=int8.onnx")
    result = compared(a, b)
    assert [model["model"] for model in result["models"]] == ["both.onnx"]
    assert [result[side]["unmatched_models"] for side in "ab"] == [["fp32.onnx"], ["int8.onnx"]]
    assert gate(a, b, "both.onnx:p50>10%").returncode == 0
    assert "fp32.onnx cannot be checked: it ran only in A" in gate(a, b, "p50>10%").stderr

    options = ["--map", "fp32.onnx=int8.onnx", "--fail-if", "p50>10%,int8.onnx:cpu>0%"]
    mapped, _ = compared(a, b, *options)["models"]
    assert mapped["latency_ms"]["p50"]["change_percent"] == -50
    times = {entry["type"]: (entry["a"], entry["b"]) for entry in mapped["operators"]}
    assert times == {"MatMul": (4, 0), "MatMulInteger": (0, 1.5), "Relu": (1, 1)}
    wrong = inferspy("compare", a, b, "--map", "fp32.onnx=int4.onnx")
    assert wrong.returncode == 1
    assert "B has no model int4.onnx; it has both.onnx, int8.onnx" in wrong.stderr


def test_namesakes_are_told_apart_by_folder_and_provider(made):
    def service(root, decoder_ms):
        return made(
            f"model={root}/encoder/model.onnx ms={decoder_ms} model={root}/decoder/model.onnx",
            "ms=5 model=x.onnx providers=CUDA,CPU model=x.onnx",
        )

    models = compared(service("/old", 5), service("/new/er", 10))["models"]
    assert {model["model"]: model["latency_ms"]["p50"]["change_percent"] for model in models} == {
        "encoder/model.onnx": 0,
        "decoder/model.onnx": 100,
        "x.onnx@CPUExecutionProvider": 0,
        "x.onnx@CUDA+CPU": 0,
    }


@pytest.mark.parametrize(
    "settings, condition, why",
    [
        ("ms=5", "other.onnx:p95>10%", "no model of that name ran"),
        ("cpu=-1", "cpu>10%", "CPU time was not measured in"),
        ("ms=5", "energy>10%", "no energy meter"),
        ("rss_mib=0", "rss>10%", "memory was not sampled in"),
        ("runs=50", "p99>10%", "it needs 100 warm inferences"),
        ("fail_every=1", "p50>10%", "1.ispy has 0"),
        ("model=other.onnx", "p50>10%", "no model is on both sides"),
        ("runs=0", "p50>10%", "has no inference to compare"),
    ],
)
def test_what_is_missing_is_an_error(made, settings, condition, why):
    result = gate(made(), made(settings), condition)
    assert result.returncode == 1
    assert why in result.stderr


def test_notes_say_what_could_mislead(made):
    a, b = made(), made("inputs=x[8,8] providers=CUDA fail_every=10 operator_type=Conv")
    b.write_bytes(b.read_bytes()[:-10])
    notes = "\n".join(compared(a, b)["notes"])
    for words in [
        "is incomplete",
        "x[1,8] in A, x[8,8] in B",
        "CUDA in B",
        "in B failed",
        "only B",
    ]:
        assert words in notes


def test_wrong_use_names_its_cause(made):
    a = made()
    for words, why in [
        ([a], "name two recordings"),
        ([a, a, a], "name two recordings"),
        ([a, "--vs"], "--vs goes once"),
        ([a, a, "--vs", a], "is in A twice"),
        ([a, a, "--fail-if=p95"], "in quotes"),
        ([a, a, "--fail-if=p90>10%"], "the figure must be"),
        ([a, a, "--fail-if=p95>20ms"], "report --fail-if"),
        ([a, a, "--fail-if=p95>nan%"], "must be a number"),
        ([a, a, "--fail-if=p95>1%,"], "in quotes"),
        ([a, a, "--fail-if=net.onnx:rss>1%"], "takes no model"),
        ([a, a, "--fail-if=" + "x" * 600], "511 bytes"),
        ([a, a, *["--map=a=b"] * 65], "at most 64 times"),
        ([a, a, "--map=a"], "NAME_IN_A=NAME_IN_B"),
        ([a, a, "--json", "--markdown"], "cannot share"),
    ]:
        result = inferspy("compare", *words)
        assert (result.returncode, result.stdout) == (2, ""), words
        assert why in result.stderr
    missing = inferspy("compare", a, a.with_name("none.ispy"))
    assert missing.returncode == 1
    assert "none.ispy" in missing.stderr


def test_names_stay_text(made):
    name = "`|<img>@all\n#\x1b[2J.onnx"
    a, b = made(f"model={name}"), made(f"ms=10 model={name}")
    assert compared(a, b)["models"][0]["model"] == name
    assert "\x1b" not in inferspy("compare", a, b, check=True).stdout
    result = inferspy("compare", a, b, "--markdown", "--fail-if=p50>10%")
    assert result.returncode == 3
    assert "| latency p50 | 5.00 ms | 10.0 ms | **+100%** |" in result.stdout
    assert "- **failed** `p50>10% on " in result.stdout
    assert not re.search("img|@all|\x1b", re.sub(r"`[^`\n]*`", "", result.stdout))


def test_report_gates_on_absolute_figures(made):
    path = made("ms=5 tail=3 cpu=2 model=/srv/net.onnx ms=1 tail=0 cpu=-1 model=small.onnx")
    for condition, status, words in [
        ("p95>19ms", 3, "failed: p95>19ms on net.onnx: 20.0 ms"),
        ("p95>0.021s", 0, "passed: p95>0.021s on small.onnx: 1.00 ms"),
        ("small.onnx:p95>1100us", 0, "passed"),
        ("srv/net.onnx:cpu>12ms", 3, "13.0 ms"),
        ("rss>100MiB,mean>7ms", 0, "100 MiB"),
        ("rss>100MB", 3, "100 MiB"),
        ("cpu>1ms", 1, "small.onnx cannot be checked: CPU time was not measured"),
        ("et.onnx:p50>1s", 1, "no model of that name ran"),
        ("p95>10%", 2, "compare --fail-if"),
        ("rss>20ms", 2, "must be in B, kB"),
    ]:
        result = inferspy("report", path, "--json", "--fail-if", condition)
        assert result.returncode == status, condition
        assert words in result.stderr
        assert status == 2 or len(json.loads(result.stdout)["models"]) == 2
    assert inferspy("report", made("runs=0"), "--fail-if=p50>1s").returncode == 1


def test_real_recordings(record):
    """Memory is the one figure that load cannot move."""
    service = [NEW_ORT.python, WORKLOADS / "service.py", "--runs=60", "--pause=0"]
    a = record(*service, options=["--operators"])
    b = record(*service, "--fault=memory-growth", options=["--operators"])
    result = inferspy("compare", a.path, b.path, "--json", "--fail-if=rss>10%")
    assert result.returncode == 3, result.stdout
    (model,) = json.loads(result.stdout)["models"]
    assert model["a"] == {"model": "convnet.onnx", "inferences": 52, "warm_up": 8, "failed": 0}
    assert "Conv" in [entry["type"] for entry in model["operators"]]
    (whole,) = compared(a.path, b.path, "--warm-up=0")["models"]
    for side, recording in [("a", a), ("b", b)]:
        reported = recording.model("convnet.onnx")
        for name, change in whole["latency_ms"].items():
            if name != "p99":
                assert change[side] == pytest.approx(reported["latency_ms"][name], rel=1e-4)
