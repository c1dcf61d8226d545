"""The zips of `make windows` and `make windows-arm64`. The ARM64 programs are read, not run."""

import sys
import zipfile
from functools import cache
from xml.etree import ElementTree

import pefile
import pytest

import harness
import wine
from host_support import build_windows_host, check_usual_work

FOLDERS = {"x64": wine.INFERSPY.parent, "arm64": harness.ROOT / "build-windows-arm64"}
MACHINES = {"x64": "IMAGE_FILE_MACHINE_AMD64", "arm64": "IMAGE_FILE_MACHINE_ARM64"}
C_RUNTIME = ("msvcrt.dll", "api-ms-win-crt-")
PROGRAM_IMPORTS = ("kernel32", "ntdll", "advapi32", "shell32", "psapi", "iphlpapi", "ws2_32")
# Whatever the hook imports is loaded into the watched program.
HOOK_IMPORTS = ("kernel32", "ntdll")

each_build = pytest.mark.parametrize("architecture", ["x64", "arm64"])


@cache
def version():
    return wine.inferspy("--version", check=True).stdout.split()[1]


def open_zip(architecture):
    path = FOLDERS[architecture] / f"inferspy-{version()}-windows-{architecture}.zip"
    if not path.exists():
        harness.missing(f"{path} is missing: run `make windows windows-arm64`")
    return zipfile.ZipFile(path)


def contents(architecture):
    """Each file of a zip, by its path in the zip's one folder."""
    with open_zip(architecture) as archive:
        folder = f"inferspy-{version()}-windows-{architecture}/"
        names = [name for name in archive.namelist() if not name.endswith("/")]
        return {name.removeprefix(folder): archive.read(name) for name in names}


@each_build
def test_zip_holds_the_programs_the_profile_and_the_notices(architecture):
    files = contents(architecture)
    libraries = ["lz4", "xxhash", "yajl", "yaml", "libmicrohttpd", "lgpl", "mingw-w64", "uplot"]
    libraries += ["zig"] * (architecture == "arm64")
    notices = {f"licences/{library}.txt" for library in libraries}
    programs = {"inferspy.exe", "inferspy_hook.dll"}
    library = {"libinferspy.dll", "lib/libinferspy.dll.a", "include/inferspy.h"}
    library |= {f"lib/cmake/inferspy/inferspy-config{end}.cmake" for end in ("", "-version")}
    library |= {"lib/pkgconfig/inferspy.pc", *["lib/libinferspy.a"] * (architecture == "x64")}
    assert set(files) == {*programs, *library, "inferspy.wprp", "README.txt", *notices}
    assert all(b"Copyright" in files[notice] for notice in notices)
    assert ElementTree.fromstring(files["inferspy.wprp"]).tag == "WindowsPerformanceRecorder"


@each_build
@pytest.mark.parametrize(
    ("name", "allowed"),
    [
        ("inferspy.exe", PROGRAM_IMPORTS),
        ("libinferspy.dll", PROGRAM_IMPORTS),
        ("inferspy_hook.dll", HOOK_IMPORTS),
    ],
)
def test_headers_and_imports(architecture, name, allowed):
    image = pefile.PE(data=contents(architecture)[name])
    assert image.FILE_HEADER.Machine == pefile.MACHINE_TYPE[MACHINES[architecture]]
    assert name.endswith(".dll") == image.FILE_HEADER.IMAGE_FILE_DLL
    header = image.OPTIONAL_HEADER
    assert header.IMAGE_DLLCHARACTERISTICS_DYNAMIC_BASE
    assert header.IMAGE_DLLCHARACTERISTICS_NX_COMPAT
    if name.endswith(".exe"):
        assert header.Subsystem == pefile.SUBSYSTEM_TYPE["IMAGE_SUBSYSTEM_WINDOWS_CUI"]
    imports = {entry.dll.decode().lower() for entry in image.DIRECTORY_ENTRY_IMPORT}
    assert "kernel32.dll" in imports
    others = {dll.removesuffix(".dll") for dll in imports if not dll.startswith(C_RUNTIME)}
    assert others <= set(allowed)


def test_both_hooks_export_the_same():
    def exports(architecture):
        image = pefile.PE(data=contents(architecture)["inferspy_hook.dll"])
        return {(entry.ordinal, entry.name) for entry in image.DIRECTORY_ENTRY_EXPORT.symbols}

    assert exports("arm64") == exports("x64")


@each_build
def test_manifest_and_version_resource(architecture):
    image = pefile.PE(data=contents(architecture)["inferspy.exe"])
    kinds = {kind.id: kind.directory.entries for kind in image.DIRECTORY_ENTRY_RESOURCE.entries}
    (entry,) = kinds[pefile.RESOURCE_TYPE["RT_MANIFEST"]]
    assert entry.id == 1
    (place,) = (language.data.struct for language in entry.directory.entries)
    manifest = ElementTree.fromstring(image.get_data(place.OffsetToData, place.Size))
    assert manifest.find(".//{*}requestedExecutionLevel").get("level") == "asInvoker"
    assert manifest.find(".//{*}longPathAware").text == "true"
    assert manifest.find(".//{*}supportedOS").get("Id") == "{8e0f7a12-bfb3-4fe8-b9a5-48fd50a15a9a}"
    (strings,) = (block for block in image.FileInfo[0] if block.name == "StringFileInfo")
    assert strings.StringTable[0].entries[b"ProductVersion"].decode() == version()


def test_unpacked_zip_records_a_model(models, tmp_path, tmp_path_factory):
    folder = tmp_path / "Program Files (é) 工具"
    with open_zip("x64") as archive:
        archive.extractall(folder)
    (program,) = folder.glob("*/inferspy.exe")
    host = build_windows_host("c", wine.NEW_ORT, tmp_path_factory.getbasetemp())
    # cmd.exe makes the hook pass its own path on to a child.
    command = ["cmd.exe", "/c", *host, models / "dense.onnx", "file", "sync"]
    check_usual_work(wine.record_to(folder / "記録.ispy", *command, program=program))


def test_wheel_holds_a_command_and_a_binding_that_work(models, tmp_path, tmp_path_factory):
    pack = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    build = {"INFERSPY_BUILD": str(FOLDERS["x64"])}
    harness.execute(*pack, cwd=harness.ROOT, env=build, check=True)
    wheel, target = tmp_path / f"inferspy-{version()}-py3-none-win_amd64.whl", tmp_path / "site"
    install = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--no-compile"]
    harness.execute(*install, "--platform", "win_amd64", "--target", target, wheel, check=True)

    host = build_windows_host("c", wine.NEW_ORT, tmp_path_factory.getbasetemp())
    command, program = [*host, models / "dense.onnx", "file", "sync"], target / "bin/inferspy.exe"
    recording = wine.record_to(tmp_path / "a.ispy", *command, program=program)
    assert recording.model("dense.onnx")["inferences"] == 5
    script = "import inferspy\nwith inferspy.Monitor() as m: now = m.get_latest_metrics()"
    python = [wine.NEW_ORT.python, "-c", f"{script}\nprint(now['rss_bytes'])"]
    assert float(wine.execute(*python, env={"PYTHONPATH": target}, check=True).stdout) > 1e6
