"""Probe sites in real builds of ONNX Runtime, and what is read from their live sessions."""

import json
import os
import platform
import re
import zipfile

import pytest

from harness import DEPS, HOSTS, ROOT, compile_program, execute, need_path, need_program

FUNCTIONS = ["construct", "initialize", "run", "destroy"]
SOURCES = [
    *(f"formats/{name}.c" for name in ["elf", "elf_code", "code_search", "function_walk"]),
    *(f"formats/{name}.c" for name in ["instruction_arm64", "linux/instruction_x86"]),
    *["formats/ort_sites.c", "formats/ort_memory.c", "base/error.c", "base/text.c"],
    "base/memory.c",
]
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it runs x86-64 builds")


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return compile_program(
        tmp_path_factory.mktemp("sites") / "sites_driver",
        HOSTS / "linux" / "sites_driver.c",
        *(ROOT / "src" / source for source in SOURCES),
        *["-D_GNU_SOURCE", "-DINFERSPY_ZYDIS", f"-I{ROOT / 'src'}", "-ldl"],
    )


@pytest.fixture(scope="module")
def breakpoints(tmp_path_factory):
    output = tmp_path_factory.mktemp("sites") / "breakpoints.so"
    source = HOSTS / "linux" / "breakpoints.c"
    return compile_program(output, source, "-D_GNU_SOURCE", "-shared", "-fPIC")


def build_of(ort, form, machine, folder):
    """The file, and its release where the package says so."""
    if form == "java":
        name = f"ai/onnxruntime/native/linux-{'aarch64' if machine == 'arm64' else 'x64'}"
        with zipfile.ZipFile(ort.jar) as jar:
            return jar.extract(f"{name}/libonnxruntime.so", folder), None
    if form == "node":
        package = ort.node_modules / "onnxruntime-node"
        pattern = f"bin/*/linux/{'arm64' if machine == 'arm64' else 'x64'}/libonnxruntime.so.1"
        version = json.loads((package / "package.json").read_text())["version"]
        return next(package.glob(pattern)), version
    packages = need_path(DEPS / f"arm64-ort-{ort.age}") if machine == "arm64" else ort.packages
    library = next(packages.glob("onnxruntime/capi/libonnxruntime.so.*"))
    module = next(library.parent.glob("onnxruntime_pybind11_state*.so"))
    return library if form == "library" else module, library.name.split(".so.")[1]


def find(driver, file):
    return json.loads(execute(driver, "find", file, check=True).stdout)


def disassemble(tool, file, start, end):
    limits = [f"--start-address={start}", f"--stop-address={end}"]
    text = execute(tool, "-d", "--no-show-raw-insn", *limits, file, check=True).stdout
    return {int(at, 16): rest for at, rest in re.findall(r"^ +([0-9a-f]+):\t(.*)$", text, re.M)}


@pytest.mark.parametrize("machine", [pytest.param("x86-64", marks=on_x86), "arm64"])
@pytest.mark.parametrize("form", ["library", "module", "node", "java"])
def test_sites_agree_with_binutils(driver, ort, form, machine, tmp_path):
    file, version = build_of(ort, form, machine, tmp_path)
    sites = find(driver, file)
    assert sites["machine"] == machine
    assert re.fullmatch(version or r"1\.\d\d\.\d+", sites["version"])

    tool = need_program("aarch64-linux-gnu-objdump" if machine == "arm64" else "objdump")
    frames = execute("readelf", "--debug-dump=frames", file, check=True).stdout
    ends = {int(a, 16): int(b, 16) for a, b in re.findall(r" pc=(\w+)\.\.(\w+)", frames)}
    segments = execute("readelf", "-lW", file, check=True).stdout
    offset, address = re.search(r"LOAD +(\w+) (\w+) .* R E ", segments).groups()
    shift = int(address, 16) - int(offset, 16)
    for name in FUNCTIONS:
        entry = sites[name]["entry"] + shift
        start = max(at for at in ends if at <= entry)
        code = disassemble(tool, file, start, ends[start])
        assert entry in code
        assert all(re.match("endbr64|bti|paci", text) for at, text in code.items() if at < entry)
        returns = [at - shift for at, text in code.items() if re.match(r"(repz )?ret", text)]
        assert sites[name]["exits"] == ([] if name == "destroy" else returns)
        assert sites[name]["session"] == (machine == "x86-64" and name in ["initialize", "run"])
    assert len({sites[name]["entry"] for name in FUNCTIONS}) == len(FUNCTIONS)


@on_x86
@pytest.mark.parametrize("form", ["library", "module", "node"])
def test_sites_see_a_session_live(driver, breakpoints, models, ort, form, tmp_path):
    file, _ = build_of(ort, form, "x86-64", tmp_path)
    model = str(models / "dense.onnx")
    arguments = [file, json.dumps(find(driver, file)), breakpoints, driver, model]
    host = HOSTS / "linux" / "sites_host.py"
    steps = json.loads(execute(ort.python, host, *arguments, cwd=tmp_path, check=True).stdout)
    session = steps["create"]["hits"][0]["session"]

    def check_calls(step, *functions, failed=False):
        hits = steps[step]["hits"]
        assert len(hits) == 2 * len(functions), step
        for function, entry, leaving in zip(functions, hits[::2], hits[1::2], strict=True):
            assert (entry["function"], entry["session"]) == (function, session)
            assert leaving == {"function": function, "stack": entry["stack"], "failed": failed}

    check_calls("create", "construct", "initialize")
    for step in ["run", "bound"] + ([] if form == "module" else ["async"]):
        check_calls(step, "run")
    check_calls("failed", "run", failed=True)
    (destroyed,) = steps["destroy"]["hits"]
    assert (destroyed["function"], destroyed["session"]) == ("destroy", session)

    assert steps["create"]["read"] == [model, "dense", "CPUExecutionProvider"]
    assert steps["memory"]["read"] == ["", "dense", "CPUExecutionProvider"]
    if form == "module":
        assert steps["weights"]["read"][:2] == ["", "dense"]
        assert steps["short"]["read"][0] == "a"
        assert steps["ort"]["read"][0] == "small model é.ort"


def test_other_files_are_refused_with_a_reason(driver, ort, tmp_path):
    def reason(file):
        result = execute(driver, "find", file)
        assert (result.returncode, result.stdout) == (1, "")
        return result.stderr

    content = ort.library.read_bytes()
    changed = tmp_path / "changed.so"
    changed.write_bytes(content[: len(content) // 2])
    assert "cut short" in reason(changed)
    changed.write_bytes(content.replace(b"Running with tag: ", b"Running with tab: "))
    assert "InferenceSession::Run was not recognised" in reason(changed)
    assert "not an ELF file" in reason(__file__)
    assert "lacks ONNX Runtime's log messages" in reason(need_program("readelf"))


@on_x86
def test_a_missing_decoder_is_named(driver, ort, compile_c):
    no_libraries = compile_c("void *dlopen(void) { return 0; }", "-shared", "-fPIC")
    result = execute(driver, "find", ort.library, env={"LD_PRELOAD": os.fspath(no_libraries)})
    assert result.returncode == 1
    assert re.search(r"libZydis\.so\.\d.* apt install libzydis\d", result.stderr)
