"""Runs Windows programs under Wine: harness.py's helpers, for the files named test_windows_*.py.

    wine.execute(program, "word", tmp_path / "file")   a Path reaches the program as Z:\\...
    wine.inferspy("doctor", "--json")                  INFERSPY_EXE, else build-windows/inferspy.exe
    wine.windows_path(path), wine.linux_path(text)
    wine.NEW_ORT.python, .library, .link_flags(folder) Microsoft's builds; also wine.OLD_ORT

conftest.py adds the fixtures record_windows, start_windows, compile_windows, windows_ort and
windows_host. The first program starts a prefix that no other run of the tests shares, and the end
of the run ends all that is left in it. An exit status keeps only its low 8 bits here.
"""

import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import harness
from harness import DEPS, PATIENCE_S, ROOT, Recording, need_path, need_program

WINE = ROOT / "scripts" / "wine"
INFERSPY = Path(os.environ.get("INFERSPY_EXE") or ROOT / "build-windows/inferspy.exe").resolve()
HOOK = INFERSPY.with_name("inferspy_hook.dll")


@cache
def _server():
    """The prefix, and the process that keeps it up until its input closes or this one dies."""
    need_program("wine")
    script = 'echo "$INFERSPY_WINEPREFIX" && exec cat'
    keeper = harness.launch(WINE, "--around", "sh", "-c", script)
    path = keeper.stdout.readline().strip()
    assert path, keeper.stderr.read()
    return Path(path), keeper


def prefix():
    return _server()[0]


def stop():
    if _server.cache_info().currsize:
        _server()[1].communicate(timeout=PATIENCE_S)
        _server.cache_clear()


def windows_path(path):
    return "Z:" + os.path.abspath(path).replace("/", "\\")


def linux_path(text):
    drive, rest = text.removeprefix("\\\\?\\").split(":", 1)
    root = (prefix() / "dosdevices" / f"{drive.lower()}:").resolve()
    return root / rest.replace("\\", "/").lstrip("/")


def _word(word):
    return windows_path(word) if isinstance(word, Path) else word


def command(*words):
    """The Linux command that runs a Windows one."""
    return ["env", f"INFERSPY_WINEPREFIX={prefix()}", WINE, *map(_word, words)]


def execute(*words, env=None, **options):
    """As harness.execute. A Path in `env` is converted too. WINEPATH there adds to PATH."""
    env = {name: _word(value) for name, value in (env or {}).items()}
    return harness.execute(*command(*words), env=env, **options)


def need_inferspy():
    if not INFERSPY.exists():
        harness.missing(f"{INFERSPY} is missing: run `make windows`")
    return INFERSPY


def inferspy(*arguments, **options):
    return execute(need_inferspy(), *arguments, **options)


def read_report(path, *options):
    return harness.read_report(path, *options, reader=inferspy)


def read_records(path, *options):
    return harness.read_records(path, *options, reader=inferspy)


def record_to(path, *words, options=(), under=(), program=None, **keywords):
    """As harness.record_to. `program` is another copy of inferspy.exe."""
    run = [program or need_inferspy(), "run", "-o", path, *options]
    result = execute(*under, *run, "--", *words, **keywords)
    return Recording(path, result.returncode, result.stdout, result.stderr, reader=inferspy)


def compile_program(output, *sources_and_flags):
    """Gives a program that needs only the system's DLLs, or a DLL if `output` is named so."""
    flags = ["-static", *(["-shared"] if output.suffix == ".dll" else [])]
    compiler = "x86_64-w64-mingw32-gcc"
    return harness.compile_program(output, *sources_and_flags, *flags, compiler=compiler)


@dataclass(frozen=True)
class Ort:
    """One of Microsoft's Windows releases of ONNX Runtime, from its win_amd64 wheel."""

    age: str

    @property
    def python(self):
        """A real python.exe, not a launcher, that has this release's wheel and numpy."""
        return need_path(DEPS / f"windows-ort-{self.age}" / "python.exe")

    @property
    def packages(self):
        return self.python.parent / "Lib" / "site-packages"

    @property
    def version(self):
        folder = next(self.packages.glob("onnxruntime-*.dist-info"))
        return re.fullmatch(r"onnxruntime-(.*)\.dist-info", folder.name)[1]

    @property
    def library(self):
        """onnxruntime.dll."""
        return self.packages / "onnxruntime" / "capi" / "onnxruntime.dll"

    @property
    def include_flags(self):
        # The older header uses an annotation that mingw-w64 lacks.
        annotation = ["-D_Frees_ptr_opt_="] if self.age == "old" else []
        return ["-isystem", harness.Ort(self.age).include, *annotation]

    def place_in(self, folder):
        """Puts the DLL in a program's folder, with Microsoft's C++ runtime, as an app ships it."""
        runtime = [
            *self.python.parent.glob("msvcp140*.dll"),
            *self.python.parent.glob("vcrun*.dll"),
        ]
        for library in [self.library, *runtime]:
            if not (folder / library.name).exists():
                (folder / library.name).symlink_to(library)
        return folder / self.library.name

    def link_flags(self, folder):
        """Compiler flags for a program in `folder` that imports this release."""
        return [*self.include_flags, "-Wl,-Bdynamic", self.place_in(folder), "-Wl,-Bstatic"]


OLD_ORT = Ort("old")
NEW_ORT = Ort("new")
