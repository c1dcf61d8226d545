"""Fixtures for the end-to-end tests. Plain helpers and paths are in harness.py.

The tests run the program that INFERSPY names, else build/inferspy. `make setup` fills .deps/,
where "old" is ONNX Runtime 1.20 and "new" is the newest release in that form:

    tools/                      Python with pytest and the linters
    ort-old/, ort-new/          Python with the wheel, which also holds the shared library;
                                ort-new adds onnx, psutil and onnxruntime-genai
    arm64-ort-old/, -new/       the aarch64 wheel, unpacked
    headers-old/, headers-new/  the C and C++ headers
    node-old/, node-new/        node_modules with onnxruntime-node
    java-old/, java-new/        onnxruntime.jar
    windows-ort-old/, -new/     a Windows python.exe with the win_amd64 wheel, which also holds
                                onnxruntime.dll; wine.py says how to run them
    llama/, chat-model/         llama.cpp, and a small chat model for it
    web/                        node_modules for building and checking the dashboard
    speedscope/                 node_modules with that viewer, which reads an export
    prometheus/                 Debian's package, unpacked
    library-sources/            the small libraries, to be compiled for Windows
    microhttpd/                 the HTTP server's source, compiled for every platform
    zig/                        a link to the compiler for Windows on ARM64, in ~/.cache/inferspy/
    stamps/                     which steps of the set-up are done
"""

import contextlib
import itertools
import os
import signal

import pytest

pytest.register_assert_rewrite("harness", "host_support", "server_support", "wine")

import wine  # noqa: E402
from chat_support import down_chat_url, llama_server, mock_chat_server  # noqa: E402, F401
from harness import (  # noqa: E402
    HOSTS,
    INFERSPY,
    NEW_ORT,
    OLD_ORT,
    compile_program,
    execute,
    launch,
    record_to,
)
from host_support import build_host, build_windows_host  # noqa: E402
from probe_support import build_puppet  # noqa: E402
from server_support import ANY_PORT, serving  # noqa: E402

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture(scope="session", autouse=True)
def state_folder(tmp_path_factory):
    """Keeps the tests' servers apart from any that the user runs."""
    os.environ["INFERSPY_STATE_DIR"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture
def record(tmp_path):
    """record(*command, options=[...], under=[...], env={...}) gives a harness.Recording."""
    paths = (tmp_path / f"recording-{number}.ispy" for number in itertools.count())
    return lambda *command, **keywords: record_to(next(paths), *command, **keywords)


@pytest.fixture
def start():
    """start(*command) gives a Popen, whose process group is killed when the test ends."""
    processes = []

    def start_process(*command, **options):
        processes.append(launch(*command, **options))
        return processes[-1]

    yield start_process
    for process in processes:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        with contextlib.suppress(BrokenPipeError), process:
            process.kill()


@pytest.fixture
def compile_c(tmp_path):
    """compile_c(source, *flags, compiler="cc") gives a program. `source` is a Path, or C text."""
    paths = (tmp_path / f"program{number}" for number in itertools.count())

    def compile_source(source, *flags, compiler="cc"):
        output = next(paths)
        if isinstance(source, str):
            output.with_suffix(".c").write_text(source)
            source = output.with_suffix(".c")
        return compile_program(output, source, *flags, compiler=compiler)

    return compile_source


@pytest.fixture(scope="session", params=[OLD_ORT, NEW_ORT], ids=["ort-old", "ort-new"])
def ort(request):
    """Runs the test once for each release: a harness.Ort."""
    return request.param


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """A folder of small models; tests/hosts/make_models.py describes them."""
    folder = tmp_path_factory.mktemp("models")
    execute(NEW_ORT.python, HOSTS / "make_models.py", folder, check=True)
    return folder


@pytest.fixture(scope="session")
def deny_perf(tmp_path_factory):
    """A launcher that denies perf_event_open as containers do: record(..., under=[deny_perf])."""
    return compile_program(
        tmp_path_factory.mktemp("launcher") / "deny_perf", HOSTS / "linux" / "deny_perf.c"
    )


@pytest.fixture
def host(ort, tmp_path_factory):
    """host(language) gives the command that starts that program of tests/hosts, on each release."""
    return lambda language: build_host(language, ort, tmp_path_factory.getbasetemp())


@pytest.fixture(scope="session")
def context_switches(tmp_path_factory):
    """Whether this machine allows perf's context-switch records, found without asking inferspy."""
    probe = tmp_path_factory.mktemp("probe") / "perf_allowed"
    return execute(compile_program(probe, HOSTS / "linux" / "perf_allowed.c")).returncode == 0


@pytest.fixture(scope="session")
def browser():
    """One headless Chromium for all tests."""
    # The Windows tests are set up without Playwright.
    from browser_support import launched_browser

    with launched_browser() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    """visit(url, **options) gives a Playwright page, as browser_support.visited describes."""
    from browser_support import visited

    with contextlib.ExitStack() as pages:
        yield lambda url, **options: pages.enter_context(visited(browser, url, **options))


@pytest.fixture(scope="session", autouse=True)
def wine_server():
    """Ends the prefix that the first Windows program started, if there was one."""
    yield
    wine.stop()


@pytest.fixture
def record_windows(tmp_path):
    """record_windows(*command, options=[...], env={...}): as `record`, with inferspy.exe."""
    paths = (tmp_path / f"windows-recording-{number}.ispy" for number in itertools.count())
    return lambda *command, **keywords: wine.record_to(next(paths), *command, **keywords)


@pytest.fixture
def start_windows(start):
    """start_windows(*command): as `start`, for a Windows program."""
    return lambda *command, **options: start(*wine.command(*command), **options)


@pytest.fixture
def compile_windows(tmp_path):
    """compile_windows(source, *flags, name=None): as `compile_c`, giving an .exe or a named DLL."""
    names = (f"program{number}.exe" for number in itertools.count())

    def compile_source(source, *flags, name=None):
        output = tmp_path / (name or next(names))
        if isinstance(source, str):
            output.with_suffix(".c").write_text(source, encoding="utf-8")
            source = output.with_suffix(".c")
        return wine.compile_program(output, source, *flags)

    return compile_source


@pytest.fixture(scope="session", params=[wine.OLD_ORT, wine.NEW_ORT], ids=["ort-old", "ort-new"])
def windows_ort(request):
    """Runs the test once for each of Microsoft's Windows releases: a wine.Ort."""
    return request.param


@pytest.fixture
def windows_host(windows_ort, tmp_path_factory):
    """windows_host(language): as `host`, for Windows. build_windows_host has the languages."""
    base = tmp_path_factory.getbasetemp()
    return lambda language: build_windows_host(language, windows_ort, base)


@pytest.fixture
def serve():
    """serve("view", path) gives a server_support.Server on a free port, ended with the test."""
    with contextlib.ExitStack() as stack:
        yield lambda command, *words, **options: stack.enter_context(
            serving(INFERSPY, command, *ANY_PORT, *words, **options)
        )


@pytest.fixture
def ort_program(tmp_path_factory):
    """tests/hosts/linux/puppet.c, built. Skips the test where probes are not allowed."""
    return build_puppet(tmp_path_factory.getbasetemp())
