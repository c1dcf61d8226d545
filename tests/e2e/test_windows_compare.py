"""`inferspy.exe compare`, held against the Linux build."""

import json

import wine
from test_compare import compared, make_up


def test_the_windows_build_gives_the_same_verdict(tmp_path):
    a = make_up(tmp_path / "a 模型.ispy", "jitter=0.05")
    b = make_up(tmp_path / "b.ispy", "jitter=0.05 seed=2 ms=7")
    result = wine.inferspy("compare", a, b, "--json", "--fail-if", "p95>10%")
    assert result.returncode == 3, result.stderr
    ours, theirs = json.loads(result.stdout)["models"][0], compared(a, b)["models"][0]
    for name, change in ours["latency_ms"].items():
        assert abs(change["low_percent"] - theirs["latency_ms"][name]["low_percent"]) < 0.001
