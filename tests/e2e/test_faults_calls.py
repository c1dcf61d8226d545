"""Fails each allocation, read and write in turn, with tests/hosts/linux/fail_calls.c.

A command must then give the very same result, or fail with the cause and leave no half a file.
"""

import http.client
import re
import signal
import sys

import pytest

from fault_support import REAL, make_inputs, some, tell
from harness import HOSTS, INFERSPY, NEW_ORT, ROOT, compile_program, inferspy
from host_support import EXIT_STATUS, USUAL_SUMS, build_host
from server_support import ANY_PORT, serving

CAUSES = {"allocation": "memory", "read": "input/output error", "write": "no space left"}
RUN_FAILED = 125
COMMANDS = {
    "report": ["report", REAL],
    "report-json": ["report", "stacks.ispy", "--json"],
    "report-html": ["report", "stacks.ispy", "--html", "OUT"],
    "export-csv": ["export", "stacks.ispy", "--format", "csv", "-o", "OUT"],
    "export-jsonl": ["export", "stacks.ispy", "--format", "jsonl"],
    "export-perfetto": ["export", "stacks.ispy", "--format", "perfetto", "-o", "OUT"],
    "export-speedscope": ["export", "stacks.ispy", "--format", "speedscope", "-o", "OUT"],
    "export-folded": ["export", "stacks.ispy", "--format", "folded", "--inside"],
    "export-flamegraph": ["export", "stacks.ispy", "--format", "flamegraph", "-o", "OUT"],
    "import-etl": ["import", "trace.etl", "-o", "OUT"],
    "import-profile": ["import", "profile.json", "-o", "OUT"],
    "trades": ["trades", "trades.csv", "--benchmark", "market.csv", "--json", "--html", "OUT"],
    "compare": ["compare", "old.ispy", "new.ispy", "--json"],
    "configuration": ["serve", "--check", "--config", ROOT / "examples" / "monitoring.yaml"],
}


@pytest.fixture(scope="module")
def shim(tmp_path_factory):
    library = tmp_path_factory.mktemp("shim") / "fail_calls.so"
    flags = ["-shared", "-fPIC", "-D_GNU_SOURCE", "-U_FORTIFY_SOURCE", "-ldl"]
    return compile_program(library, HOSTS / "linux" / "fail_calls.c", *flags)


@pytest.fixture
def sweep(shim, tmp_path, request):
    """sweep(kind, attempt, count): attempt(env) runs once unharmed, then with each call failing.
    It asserts what must hold. Every fault is listed, and not just the first."""

    def run(kind, attempt, count):
        counter, faults = tmp_path / "count", []
        env = {"LD_PRELOAD": str(shim), "FAIL_KIND": kind, "FAIL_COUNT": str(counter)}
        attempt({**env, "FAIL_AT": "0"})
        calls = int.from_bytes(counter.read_bytes(), sys.byteorder)
        assert calls > 0
        numbers = range(1, calls + 1)
        cases = [{"FAIL_AT": str(at)} for at in numbers]
        cases += [{"FAIL_AT": str(at), "FAIL_ON": "1"} for at in numbers[::10]]
        for case in (cases := some(cases, count, request.node.name)):
            try:
                attempt({**env, **case})
            except AssertionError as fault:
                faults.append(f"{case}: {str(fault)[:200]!r}")
                print(faults[-1], flush=True)
        tell(request.node.name, len(cases))
        assert not faults, "\n".join([f"{len(faults)} of {len(cases)}:", *faults])

    return run


@pytest.mark.parametrize("kind", CAUSES)
@pytest.mark.parametrize("name", COMMANDS)
def test_a_command(sweep, tmp_path, tmp_path_factory, name, kind):
    inputs, output, right = make_inputs(tmp_path_factory.getbasetemp()), tmp_path / "out", []
    words = [output if word == "OUT" else word for word in COMMANDS[name]]

    def attempt(env):
        output.unlink(missing_ok=True)
        done = inferspy(*words, env=env, cwd=inputs)
        written = output.read_bytes() if output.exists() else None
        if not right:
            assert done.returncode == 0, done.stderr
            right.extend([done.stdout, written])
        elif done.returncode == 0:
            is_same = [done.stdout, written] == right
            assert is_same, f"a wrong result passed for right: {done.stderr}"
        else:
            assert done.returncode in (1, 2), f"ended with {done.returncode}: {done.stderr}"
            assert CAUSES[kind] in done.stderr.lower(), f"no cause: {done.stderr}"
            is_half = written not in (None, right[1])
            assert not is_half, f"half a file was left: {done.stderr}"

    sweep(kind, attempt, 4)


@pytest.mark.parametrize("kind", CAUSES)
def test_run(sweep, tmp_path, tmp_path_factory, models, kind):
    """The program does all its work, or is never started. What is saved can be read."""
    host = build_host("c", NEW_ORT, tmp_path_factory.getbasetemp())
    path = tmp_path / "run.ispy"

    def attempt(env):
        path.unlink(missing_ok=True)
        done = inferspy("run", "-o", path, *host, models / "dense.onnx", "file", "sync", env=env)
        if done.returncode == RUN_FAILED:
            assert CAUSES[kind] in done.stderr.lower(), f"no cause: {done.stderr}"
            assert (done.stdout, path.exists()) == ("", False), done.stderr
            return
        assert done.returncode == EXIT_STATUS, f"ended with {done.returncode}: {done.stderr}"
        assert re.findall(r"sum \d+", done.stdout) == USUAL_SUMS
        report = inferspy("report", path, "--json")
        if report.returncode != 0:
            assert "no whole chunk" in report.stderr, report.stderr
            assert CAUSES[kind] in done.stderr.lower(), f"nothing was saved, unsaid: {done.stderr}"

    sweep(kind, attempt, 2)


ROUTES = ["/api/v1/status", "/api/v1/report", "/api/v1/recording", "/api/v1/trades", "/metrics"]


def ask(server, *request):
    """The status, or None if the connection was dropped."""
    try:
        return server.request(*request).status
    except (OSError, http.client.HTTPException):
        return None


@pytest.mark.parametrize("kind", CAUSES)
def test_serve(sweep, start, tmp_path, kind):
    """It refuses to start, or outlives the failure. A trade that it acknowledged is kept."""
    target, book = start("sleep", "infinity"), tmp_path / "trades.jsonl"
    command = [INFERSPY, "serve", *ANY_PORT, "--trades-file", book]

    def use(server, env):
        ask(server, "POST", "/api/v1/start", {"target": str(target.pid)})
        posted = ask(server, "POST", "/api/v1/trades", {"id": "second", "pnl": 2})
        answers = [ask(server, "GET", route) for route in ROUTES]
        if "FAIL_ON" not in env:
            answers = [ask(server, "GET", ROUTES[0]) for _ in range(2)]
            assert 200 in answers, f"it answers no more: {server.process.poll()} {server.stderr}"
        status = server.stop(signal.SIGTERM)
        assert status in (0, 1), f"ended with {status}: {server.stderr}"
        assert posted in (200, 500, 503, 507, None), f"a sound trade got {posted}"
        assert posted != 200 or '"second"' in book.read_text()

    with serving(*command) as server:
        assert server.post("/api/v1/trades", {"id": "first", "pnl": 1}).status == 200
    earlier = book.read_bytes()

    def attempt(env):
        book.write_bytes(earlier)
        try:
            with serving(*command, env=env) as server:
                use(server, env)
        except AssertionError as refusal:
            if (
                "no address was printed" not in str(refusal)
                or CAUSES[kind] not in str(refusal).lower()
            ):
                raise
        assert book.read_bytes().startswith(earlier)

    sweep(kind, attempt, 2)
