"""tidy.py BUILD FILE...: runs clang-tidy over the files, one process to a CPU.

Files that CMake builds get their flags from BUILD's compilation database. The rest are programs
that tests and benchmarks compile for themselves. If BUILD is for Windows, so are all the files.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HEADERS = ["headers-new", "nvml", "level-zero"]
STANDALONE_FLAGS = [
    "-D_GNU_SOURCE",
    "-Isrc",
    "-Iinclude",
    *(f"-isystem.deps/{name}" for name in HEADERS),
]
MINGW = "x86_64-w64-mingw32"
EXTRA_ARGUMENTS = [
    f"--extra-arg={argument}"
    for argument in [
        # CMake's flags are GCC's, and clang does not know them all.
        "-Wno-unknown-warning-option",
        # Nearly all the time goes to the few functions whose paths exhaust this budget.
        *["-Xclang", "-analyzer-config", "-Xclang", "max-nodes=40000"],
    ]
]


def main(build: str, files: list[str]) -> int:
    database = json.loads(Path(build, "compile_commands.json").read_text())
    built = {Path(entry["file"]).resolve() for entry in database}
    target = [f"--extra-arg=--target={MINGW}"] if MINGW in database[0]["command"] else []

    def tidy(file: str) -> bool:
        standard = "-std=c++17" if file.endswith(".cpp") else "-std=c11"
        flags = (
            ["-p", build] if Path(file).resolve() in built else ["--", standard, *STANDALONE_FLAGS]
        )
        command = ["clang-tidy", "--quiet", *EXTRA_ARGUMENTS, *target, file, *flags]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if result.returncode != 0:
            print(result.stdout or result.stderr, end="", flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(tidy, files))) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
