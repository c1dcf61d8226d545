"""libinferspy and its binding in Windows programs. Runs under Wine."""

import json
import shutil

import wine
from harness import HOSTS, ROOT
from library_support import check_c_report, check_python_report

BUILD = ROOT / "build-windows"
QUIET = {"ORT_DISABLE_TELEMETRY": "1"}


def test_a_c_program_links_statically_and_sees_its_inferences(models, tmp_path):
    program = wine.compile_program(
        tmp_path / "host.exe",
        HOSTS / "library_host.c",
        "-DWITH_RUNTIME",
        f"-I{ROOT / 'include'}",
        BUILD / "libinferspy.a",
        *["-ladvapi32", "-lshell32", "-lpsapi", "-liphlpapi", "-lntdll", "-lws2_32"],
        *wine.NEW_ORT.link_flags(tmp_path),
    )
    env = {**QUIET, "HOOK": BUILD / "inferspy_hook.dll"}
    result = wine.execute(program, tmp_path / "c.ispy", models / "dense.onnx", env=env, check=True)
    check_c_report(json.loads(result.stdout))


def test_a_python_program_sees_its_inferences(models, tmp_path):
    # Laid out as the wheel is, beside the script.
    shutil.copytree(ROOT / "python" / "inferspy", tmp_path / "inferspy")
    for name in ("libinferspy.dll", "inferspy_hook.dll"):
        shutil.copy(BUILD / name, tmp_path / "inferspy")
    script = tmp_path / "host.py"
    start = f"import sys; sys.path.insert(0, {wine.windows_path(tmp_path)!r})\n"
    script.write_text(start + (HOSTS / "library_host.py").read_text("utf-8"), "utf-8")
    words = wine.NEW_ORT.python, script, models, tmp_path, "early"
    check_python_report(json.loads(wine.execute(*words, env=QUIET, check=True).stdout), "early")
