"""Input past each stated limit is refused by name, under caps on address space and CPU time."""

import json
import struct

import pytest

from etl_writer import BEGINS, Trace
from fault_support import REAL, THOROUGH, make_inputs
from harness import INFERSPY, ROOT, execute, need_program
from server_support import ANY_PORT, serving
from test_import_profile import event, listed, operator, runs

MIB = 1 << 20
# CPU time does not grow with the machine's load. Each of these takes a small part of it.
CAPS = [f"--as={128 * MIB}", "--cpu=10"]


def capped(*words, **options):
    return execute(need_program("prlimit"), *CAPS, INFERSPY, *words, **options)


def grown(content, size):
    """A writer of a sparse file, which takes no room."""

    def write(path):
        with path.open("wb") as file:
            file.write(content)
            file.truncate(size)

    return write


def long_trace():
    trace = Trace()
    trace.process(0, BEGINS, 100, "app.exe")
    trace.process(25 * 3600, BEGINS, 200, "late.exe")
    return b"".join(trace.buffers())


def crowded_trace():
    trace = Trace(buffer_size=72)
    return Trace().header(1) + trace.buffer(0, b"", False) * 1_000_001


def setting(text):
    return f"monitoring: {text}\n"


def many(item, count):
    return ", ".join(item.replace("#", str(number)) for number in range(count))


CHECK = ["serve", "--check", "--config", "IN"]
IMPORT = ["import", "IN", "-o", "OUT"]
# A name, the command, what its file holds, and what the refusal must say.
FILES = [
    ("config-size", CHECK, grown(b"#", 8 << 30), "256 KiB"),
    ("config-nodes", CHECK, lambda: setting(f"[{many('#', 10_001)}]"), "10000"),
    ("config-depth", CHECK, lambda: setting("[" * 200_000), "16"),
    ("config-value", CHECK, lambda: setting("{trades: {file: " + "x" * 4096 + "}}"), "4095"),
    ("config-merges", CHECK, lambda: setting(f"{{<<: [&a {{}}, {many('*a', 1001)}]}}"), "merge"),
    ("config-targets", CHECK, lambda: setting(f"{{targets: [{many('{name: a#}', 65)}]}}"), "64"),
    (
        "config-triggers",
        CHECK,
        lambda: setting(f"{{triggers: [{many('{latency_ms: 1#}', 33)}]}}"),
        "32",
    ),
    (
        "config-headers",
        CHECK,
        lambda: setting(f"{{exporters: {{otlp: {{headers: {{{many('h#: v', 33)}}}}}}}}}"),
        "32",
    ),
    (
        "config-providers",
        CHECK,
        lambda: setting(f"{{etw: {{providers: [{many('Provider-#', 33)}]}}}}"),
        "32",
    ),
    ("trades-size", ["trades", "IN"], grown(b"pnl\n1\n", (1 << 30) + 1), "1 GiB"),
    ("trades-columns", ["trades", "IN"], lambda: "pnl" + ",x" * MIB + "\n1\n", "1024"),
    (
        "trades-strategies",
        ["trades", "IN"],
        lambda: "strategy,pnl\n" + "".join(f"s{i},1\n" for i in range(100_001)),
        "100000",
    ),
    ("page-size", ["report", "IN", "--html", "OUT"], grown(REAL.read_bytes(), 257 * MIB), "256"),
    ("view-size", ["view", "IN", *ANY_PORT], grown(REAL.read_bytes(), (1 << 30) + 1), "GiB"),
    ("etl-length", IMPORT, long_trace, "24 hours"),
    (
        "profile-length",
        IMPORT,
        lambda: listed([*runs(1), event("Session", "model_run", 8 * 86400 * 10**6, 1)]),
        "7 days",
    ),
    ("profile-damage", IMPORT, lambda: listed([*runs(1), *['{"cat" : "Node",'] * 1002]), "1000"),
]
if THOROUGH:
    FILES += [
        ("etl-buffers", IMPORT, crowded_trace, "1000000 buffers"),
        (
            "profile-names",
            IMPORT,
            lambda: listed([operator(f"{i:01000}", i * 10, 5) for i in range(40_000)]),
            "names",
        ),
    ]


@pytest.mark.parametrize(("words", "content", "said"), [pytest.param(*r, id=n) for n, *r in FILES])
def test_a_file(tmp_path, words, content, said):
    paths = {"IN": tmp_path / "in", "OUT": tmp_path / "out"}
    if content.__code__.co_argcount:
        content(paths["IN"])
    else:
        paths["IN"].write_bytes(made.encode() if isinstance(made := content(), str) else made)
    done = capped(*(paths.get(word, word) for word in words))
    paths["IN"].unlink()
    assert done.returncode in (1, 2), done.stderr
    assert said in done.stderr.replace(str(tmp_path), "").replace(",", "")
    assert not paths["OUT"].exists()


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["report", REAL, *["--fail-if", "p95>1ms"] * 65], "64"),
        (["compare", REAL, REAL, *["--map", "a=b"] * 65], "64"),
        (["compare", *[REAL] * 65, "--vs", REAL], "64"),
        (["run", "--hz", "1001", "true"], "1000"),
        (["run", "--stacks=1001", "true"], "1000"),
        (["run", "--operators=1000001", "true"], "1000000"),
        (["bench", "m.onnx", "--concurrency", "257"], "256"),
        (["bench", "m.onnx", *["--provider-option", "a=b"] * 65], "64"),
    ],
)
def test_a_command_line(tmp_path, words, said):
    done = capped(*words, cwd=tmp_path)
    assert done.returncode == 2, done.stderr
    assert said in done.stderr.replace(",", "")


def test_more_models_than_compare_takes(tmp_path):
    models = [f"model=m{number}.onnx" for number in range(1025)]
    execute(ROOT / "build" / "made_up_runs", tmp_path / "a", "runs=2", *models, check=True)
    done = capped("compare", tmp_path / "a", REAL)
    assert done.returncode == 1
    assert "1024 models" in done.stderr.replace(",", "")


def test_a_huge_profile_event_is_passed_over(tmp_path):
    (tmp_path / "in").write_text(listed([*runs(1), operator("x" * 8 * MIB, 200, 1)]))
    done = capped("import", tmp_path / "in", "-o", tmp_path / "out")
    assert done.returncode == 0
    assert "is not whole" in done.stderr


def test_a_huge_trace_buffer_is_passed_over(tmp_path, tmp_path_factory):
    trace = (make_inputs(tmp_path_factory.getbasetemp()) / "trace.etl").read_bytes()
    grown(trace + struct.pack("<II", 200 * MIB, 200 * MIB), 201 * MIB)(tmp_path / "in")
    done = capped("import", tmp_path / "in", "-o", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert "is not whole" in done.stderr


def test_requests_and_the_trades_file(tmp_path):
    book = tmp_path / "trades.jsonl"
    book.write_text('{"inferspy_trades":1}\n' + "[" * MIB + "]" * MIB + "\n")
    # Each thread reserves address space that it does not use.
    caps = [need_program("prlimit"), f"--data={256 * MIB}", CAPS[1]]
    with serving(*caps, INFERSPY, "serve", *ANY_PORT, "--trades-file", book) as server:
        for body, said in [
            (b"[" * MIB, "nested more than 16"),
            (json.dumps({"trades": [{"pnl": 1}] * 10_001}).encode(), "at most 10000"),
            (json.dumps({"pnl": 1, "strategy": "x" * 256}).encode(), "255"),
        ]:
            answer = server.post("/api/v1/trades", body)
            assert answer.status == 400
            assert said in answer.json["error"]
        with server.open("POST", "/api/v1/trades", b"", {"Content-Length": 1 << 40}) as response:
            assert response.status == 413
        assert server.post("/api/v1/trades", {"pnl": 1}).status == 200
        assert server.stop() == 0
        assert "Line 2" in server.stderr
