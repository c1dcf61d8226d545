"""The flight recorder of `inferspy.exe serve`. ETW is the stand-in's."""

# ruff: noqa: F811

import json

import wine
from harness import execute, read_report, wait_until
from server_support import ANY_PORT, serving
from test_flight import OLD, cause
from test_windows_attach import machine  # noqa: F401


def test_a_snapshot_and_a_trigger_within_the_quota(machine, tmp_path):
    saved, config = tmp_path / "saved", tmp_path / "monitoring.yaml"
    saved.mkdir()
    for name in (OLD.format(1) + ".ispy", "mine.ispy"):
        (saved / name).write_bytes(bytes(1 << 20))
    settings = {
        "triggers": [{"target_exit": True}],
        "snapshots": {"directory": wine.windows_path(saved), "quota_mb": 1},
    }
    config.write_text(json.dumps({"monitoring": settings}))
    env = {**machine.etw.env(), "INFERSPY_STATE_DIR": wine.windows_path(tmp_path / "our" / "state")}
    service, program = machine.service("create"), wine.need_inferspy()
    words = ["serve", *ANY_PORT, "--config", wine.windows_path(config), "--target", service.pid]
    with serving(*wine.command(machine.etw.launcher, program, *words), env=env) as server:
        machine.wait_until_traced(service)
        service.ask("run 7")
        output = wine.windows_path(tmp_path / "now.ispy")
        execute(*wine.command(program, "snapshot", "-o", output), env=env, check=True)
        service.end()
        wait_until(lambda: "Saved " in server.stderr, "the trigger's snapshot")
    asked = read_report(tmp_path / "now.ispy")
    assert (asked["recording"]["cut_short"], cause(asked)) == (False, "it was asked for")
    death, mine = sorted(saved.iterdir())
    report = read_report(death)
    assert cause(report) == f"the target (pid {service.pid}) ended with status 0"
    assert sum(model["inferences"] for model in report["models"]) == 7
    assert mine.name == "mine.ispy"
