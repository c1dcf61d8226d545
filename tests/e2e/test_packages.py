"""Each Linux package, installed in a temporary folder, records a real model."""

import json
import os
import re
import shlex
import shutil
import signal
import sys
import tempfile
import textwrap
import zipfile
from pathlib import Path

import pytest

from harness import (
    HOSTS,
    INFERSPY,
    NEW_ORT,
    ROOT,
    compile_program,
    execute,
    inferspy,
    need_program,
    wait_until,
)
from server_support import ANY_PORT, serving

BUILD = INFERSPY.parent
CONTAINER = ROOT / "packaging" / "container"
SLOW_S = 1200  # for what downloads or compiles
SHARED_FILES = [
    "bin/inferspy",
    "lib/inferspy/libinferspy_hook.so",
    "share/bash-completion/completions/inferspy",
    "share/fish/vendor_completions.d/inferspy.fish",
]
NOTICES = {"lz4", "xxhash", "yajl", "yaml", "uplot"}
UNIT = "lib/systemd/system/inferspy.service"

C_USER = """
#include <inferspy.h>
#include <stdio.h>
int main(int count, char **arguments)
{
    inferspy_statistics statistics = {.size = sizeof statistics};
    if (count != 2 || inferspy_recording_statistics(arguments[1], &statistics))
        return 1;
    printf("%.0f", statistics.inferences);
}
"""

PYTHON_USER = """
import runpy, sys, inferspy
assert inferspy.__file__.startswith(sys.prefix)
saved, *sys.argv = sys.argv[1:]
with inferspy.Monitor() as monitor:
    with monitor.span("encode"):
        try:
            runpy.run_path(sys.argv[0])
        except SystemExit:
            pass
    monitor.save(saved)
print(*{line.split()[-1] for line in open("/proc/self/maps") if "libinferspy" in line})
"""


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    """The arguments with which Python runs all-MiniLM-L6-v2 12 times."""
    fetch = [NEW_ORT.python, ROOT / "examples" / "fetch_model.py", tmp_path_factory.mktemp("model")]
    model = execute(*fetch, check=True, timeout=SLOW_S).stdout.strip()
    return [HOSTS / "encoder_host.py", Path(model)]


def inferences(program, recording):
    report = json.loads(execute(program, "report", recording, "--json", check=True).stdout)
    return {model["model"]: model["inferences"] for model in report["models"]}


def check_recording(prefix, encoder, folder):
    """The prefix's program records with the prefix's hook. Returns the recording."""
    assert [name for name in SHARED_FILES if not (prefix / name).is_file()] == []
    program, recording = prefix / "bin" / "inferspy", folder / "app.ispy"
    shell = ["sh", "-c", 'echo "$LD_PRELOAD" && exec "$@"', "sh", NEW_ORT.python, *encoder]
    result = execute(program, "run", "-o", recording, "--", *shell, cwd=folder)
    assert result.returncode == 7, result.stderr
    hook = Path(result.stdout.splitlines()[0].split(":")[-1])
    assert hook.samefile(prefix / SHARED_FILES[1])
    assert inferences(program, recording) == {encoder[1].name: 12}
    return recording


def check_c_library(prefix, recording, folder):
    (description,) = prefix.rglob("inferspy.pc")
    search = {"PKG_CONFIG_PATH": str(description.parent)}
    flags = execute("pkg-config", "--cflags", "--libs", "inferspy", env=search, check=True).stdout
    (folder / "user.c").write_text(C_USER)
    user = compile_program(folder / "user", folder / "user.c", *shlex.split(flags))
    libraries = {"LD_LIBRARY_PATH": str(description.parents[1])}
    assert execute(user, recording, env=libraries, check=True).stdout == "12"


def test_make_install_and_uninstall(encoder, tmp_path):
    settings = [f"DESTDIR={tmp_path / 'root'}", "PREFIX=/opt/watch"]
    prefix = tmp_path / "root" / "opt" / "watch"
    execute("make", "-C", ROOT, "install", *settings, check=True, timeout=SLOW_S)
    check_c_library(prefix, check_recording(prefix, encoder, tmp_path), tmp_path)
    share = prefix / "share"
    assert (share / "man/man1/inferspy.1").read_text() == inferspy("help", "--man").stdout
    assert (share / "zsh/site-functions/_inferspy").read_text().startswith("#compdef inferspy")
    assert (share / "inferspy/grafana/dashboard.json").exists()
    assert (share / "inferspy/prometheus/alerts.yml").exists()
    assert {path.stem for path in (share / "doc/inferspy/licences").iterdir()} >= NOTICES

    (prefix / "bin" / "other").touch()
    execute("make", "-C", ROOT, "uninstall", *settings, check=True)
    assert [path.name for path in prefix.rglob("*") if not path.is_dir()] == ["other"]
    assert list(prefix.rglob("*inferspy*")) == []


@pytest.fixture(scope="module")
def deb(tmp_path_factory):
    """A root that holds the package's files, and its control files in DEBIAN/."""
    folder = tmp_path_factory.mktemp("deb")
    package = execute(ROOT / "scripts" / "make_deb", BUILD, folder, check=True).stdout.strip()
    execute("dpkg-deb", "--raw-extract", package, folder / "root", check=True)
    return folder / "root"


def test_deb_records_a_model(deb, encoder, tmp_path):
    check_c_library(deb / "usr", check_recording(deb / "usr", encoder, tmp_path), tmp_path)
    control = dict(re.findall(r"^(\w+): (.*)", (deb / "DEBIAN/control").read_text(), re.M))
    assert f"inferspy {control['Version']}\n" == inferspy("--version").stdout
    # The rest is linked in or loaded when needed, so that a slim container will do.
    assert set(re.findall(r"lib[a-z]+", control["Depends"])) <= {"libc", "libmicrohttpd"}
    assert (deb / "DEBIAN/conffiles").read_text() == "/etc/inferspy/monitoring.yaml\n"
    execute("md5sum", "--quiet", "-c", "DEBIAN/md5sums", cwd=deb, check=True)


def unit_setting(deb, name):
    return " ".join(re.findall(rf"^{name}=(.*)", (deb / UNIT).read_text(), re.M)).split()


def test_systemd_accepts_the_unit(deb, tmp_path):
    unit = tmp_path / "inferspy.service"
    unit.write_text((deb / UNIT).read_text().replace("ExecStart=", f"ExecStart={deb}"))
    result = execute(need_program("systemd-analyze"), "verify", "--man=no", unit, check=True)
    assert "inferspy" not in result.stderr + result.stdout

    program = deb / "usr/bin/inferspy"
    execute(
        program, "serve", "--check", "--config", deb / "etc/inferspy/monitoring.yaml", check=True
    )
    (tmp_path / "bad.yaml").write_text("monitoring: {proces: {}}")
    status = execute(program, "serve", *ANY_PORT, "--config", tmp_path / "bad.yaml").returncode
    assert [str(status)] == unit_setting(deb, "RestartPreventExitStatus")


def inference_count(server):
    pattern = r"^inferspy_inference_duration_seconds_count\{.*\} (\d+)$"
    return sum(map(int, re.findall(pattern, server.get("/metrics").text, re.M)))


def check_hook_reports(server, encoder, variables):
    server.wait_for_state("recording")
    assert execute(NEW_ORT.python, *encoder, env=variables).returncode == 7
    wait_until(lambda: inference_count(server) >= 12, "the inferences to be counted")
    assert inference_count(server) == 12
    assert server.stop(signal.SIGTERM) == 0


@pytest.fixture
def scratch():
    """A folder whose name is short enough for a socket."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def test_the_units_command_works_with_the_units_capabilities(deb, encoder, scratch):
    config = (deb / "etc/inferspy/monitoring.yaml").read_text()
    # The machine's other programs are not this test's to watch.
    config = config.replace("all_ort: true", f"path: {scratch}/none")
    (scratch / "config").write_text(re.sub("/(run|var/lib)/inferspy", str(scratch), config))
    program, *words, _ = unit_setting(deb, "ExecStart")
    command = [f"{deb}{program}", *words, scratch / "config"]
    printed = execute(*command, "--print-env", check=True).stdout
    if os.geteuid() == 0:
        kept = [f"+{name[4:].lower()}" for name in unit_setting(deb, "CapabilityBoundingSet")]
        limits = ["--no-new-privs", "--bounding-set", ",".join(["-all", *kept])]
        command = [need_program("setpriv"), *limits, *command]
    with serving(*command, *ANY_PORT) as server:
        check_hook_reports(server, encoder, dict(line.split("=") for line in printed.split()))


def embedded_configuration(manifest):
    return textwrap.dedent(re.search(r"monitoring.yaml: \|\n(.*?)^---", manifest, re.S | re.M)[1])


@pytest.mark.parametrize("name", ["daemonset.yaml", "sidecar.yaml"])
def test_manifests_hold_valid_configurations(name, tmp_path):
    (tmp_path / name).write_text(embedded_configuration((CONTAINER / name).read_text()))
    inferspy("serve", "--check", "--config", tmp_path / name, check=True)


def test_the_sidecars_steps_work_with_perf_denied(deb, encoder, scratch, deny_perf):
    manifest = (CONTAINER / "sidecar.yaml").read_text().replace(" /inferspy/", f" {scratch}/")
    hook, volume = re.search(r"command: \[cp, (\S+), (\S+)\]", manifest).groups()
    shutil.copy(f"{deb}{hook}", volume)
    config = embedded_configuration(manifest).replace("0.0.0.0:9477", "127.0.0.1:0")
    (scratch / "config").write_text(config)
    variables = dict(re.findall(r"name: ([A-Z_]+), value: (\S+)\}", manifest))
    command = [deb / "usr/bin/inferspy", "serve", "--config", scratch / "config", *ANY_PORT]
    with serving(deny_perf, *command) as server:
        check_hook_reports(server, encoder, variables)


def install_with_pip(folder, what, **options):
    """Gives a new environment, which also sees ONNX Runtime."""
    execute(sys.executable, "-m", "venv", "--without-pip", folder, check=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python"]
    execute(*pip, "install", what, check=True, timeout=SLOW_S, **options)
    (packages,) = folder.glob("lib/python3*/site-packages")
    (packages / "ort.pth").write_text(str(NEW_ORT.packages))
    assert (packages / "inferspy" / "py.typed").exists()
    return folder


def check_environment(prefix, encoder, folder):
    check_recording(prefix, encoder, folder)
    saved = folder / "own.ispy"
    python = [prefix / "bin" / "python", "-c", PYTHON_USER, saved, *encoder]
    loaded = execute(*python, cwd=folder, check=True).stdout.splitlines()[-1].split()
    assert loaded and all(Path(path).is_relative_to(prefix) for path in loaded)
    assert inferences(prefix / "bin" / "inferspy", saved) == {encoder[1].name: 12}


def test_wheel_records_a_model(encoder, tmp_path):
    pack = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    execute(*pack, cwd=ROOT, env={"INFERSPY_BUILD": str(BUILD)}, check=True)
    version = inferspy("--version").stdout.split()[1]
    wheel = tmp_path / f"inferspy-{version}-py3-none-linux_{os.uname().machine}.whl"
    with zipfile.ZipFile(wheel) as archive:
        assert {Path(name).stem for name in archive.namelist() if "/licences/" in name} >= NOTICES
    check_environment(install_with_pip(tmp_path / "env", wheel), encoder, tmp_path)


def test_pip_builds_a_fresh_clone(encoder, tmp_path):
    # A repository of the files as they are now, committed or not.
    git, source = need_program("git"), tmp_path / "source"
    listing = execute(git, "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT, check=True)
    for name in listing.stdout.split("\0"):
        if (ROOT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "Copy"]):
        execute(git, *step, cwd=source, check=True)
    unoptimised = {"CMAKE_ARGS": "-DCMAKE_BUILD_TYPE=None -DINFERSPY_LTO=OFF"}
    prefix = install_with_pip(tmp_path / "env", f"git+file://{source}", env=unoptimised)
    shutil.rmtree(source)
    check_environment(prefix, encoder, tmp_path)


def test_pip_names_a_missing_system_package(tmp_path):
    # In this machine's place, one that has none of them.
    for name, script in {"dpkg-query": "exit 1", "apt-get": f"touch {tmp_path}/ran"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    pack = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    result = execute(*pack, cwd=ROOT, env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert result.returncode != 0 and not (tmp_path / "ran").exists()
    assert re.search(r"apt-get install .*liblz4-dev", result.stderr)
