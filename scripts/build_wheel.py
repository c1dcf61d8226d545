"""Hatchling's hook: builds the C parts, and adds them to the wheel. pyproject.toml names it.

INFERSPY_BUILD names a finished build to pack, for Linux or Windows. Without it, one is made in a
temporary folder, and CMAKE_ARGS adds to CMake's arguments.
"""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

WINDOWS_PLATFORMS = {0x8664: "win_amd64", 0xAA64: "win_arm64"}


def run(*command: str | Path, **variables: str) -> None:
    words = [str(word) for word in command]
    if subprocess.run(words, env={**os.environ, **variables}, stdin=subprocess.DEVNULL).returncode:
        sys.exit(f"inferspy was not built, because this failed: {shlex.join(words)}")


def compile_into(build: Path, source: Path) -> None:
    if sys.platform != "linux":
        sys.exit("inferspy is compiled on Linux, where `make packages` makes a wheel for Windows")
    # pip is not expected to change the system, so missing system packages are only named.
    run(source / "scripts" / "setup", "build", INFERSPY_NO_APT="1")
    # A newer compiler's new warning should not stop a user's installation.
    settings = [
        "-DINFERSPY_TESTS=OFF",
        "-DINFERSPY_WERROR=OFF",
        "-DCMAKE_BUILD_TYPE=RelWithDebInfo",
    ]
    settings += shlex.split(os.environ.get("CMAKE_ARGS", ""))
    run("cmake", "-S", source, "-B", build, "-G", "Ninja", *settings)
    run("cmake", "--build", build)


def windows_platform(program: Path) -> str:
    image = program.read_bytes()
    header = int.from_bytes(image[0x3C:0x40], "little")
    return WINDOWS_PLATFORMS[int.from_bytes(image[header + 4 : header + 6], "little")]


def add_windows_files(stage: Path, wheel: dict[str, Any]) -> None:
    wheel["tag"] = f"py3-none-{windows_platform(stage / 'inferspy.exe')}"
    for name in ("inferspy.exe", "inferspy_hook.dll"):
        wheel["shared_scripts"][str(stage / name)] = name
    for library in stage.rglob("*.dll"):
        wheel["force_include"][str(library)] = f"inferspy/{library.name}"
    wheel["extra_metadata"][str(stage / "licences")] = "licences"


def add_linux_files(stage: Path, wheel: dict[str, Any]) -> None:
    wheel["tag"] = f"py3-none-{sysconfig.get_platform().replace('-', '_')}"
    # The command is the program itself, so no Python starts before it. From the environment's bin,
    # it finds the hook as it does under any other prefix.
    wheel["shared_scripts"][str(stage / "bin" / "inferspy")] = "inferspy"
    for folder in ("lib/inferspy", "share/man", "share/bash-completion", "share/zsh", "share/fish"):
        wheel["shared_data"][str(stage / folder)] = folder
    library = next(stage.rglob("libinferspy.so")).resolve()
    wheel["force_include"][str(library)] = "inferspy/libinferspy.so"
    # The library cannot know where pip puts the rest, so it has a hook beside it.
    hook = shutil.copy(stage / "lib/inferspy/libinferspy_hook.so", stage)
    wheel["force_include"][str(hook)] = "inferspy/libinferspy_hook.so"
    wheel["extra_metadata"][str(stage / "share/doc/inferspy/licences")] = "licences"


class NativeParts(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.work = Path(tempfile.mkdtemp(prefix="inferspy-wheel-"))
        stage = self.work / "stage"
        try:
            if not (build := os.environ.get("INFERSPY_BUILD")):
                build = str(self.work / "build")
                compile_into(Path(build), Path(self.root))
            run("cmake", "--install", build, "--prefix", stage, "--strip", DESTDIR="")
        except BaseException:
            shutil.rmtree(self.work)
            raise
        build_data["pure_python"] = False
        add_files = add_windows_files if (stage / "inferspy.exe").exists() else add_linux_files
        add_files(stage, build_data)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self.work)
