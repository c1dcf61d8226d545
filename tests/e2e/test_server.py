"""The server's front door: who may use it, its limits, where it listens, and `view`."""

import base64
import contextlib
import hashlib
import http.client
import http.server
import re
import signal
import socket
import threading

import pytest

from harness import INFERSPY, PATIENCE_S, ROOT, inferspy, read_report, wait_until
from server_support import ANY_PORT, serving

RECORDING = ROOT / "tests" / "fixtures" / "recordings" / "version-1-linux.ispy"
STATUS, START = "/api/v1/status", "/api/v1/start"
ROUTES = [
    *(("GET", name) for name in ["status", "recording", "stream", "report", "records"]),
    *[("GET", "processes"), ("POST", "start"), ("POST", "stop")],
    *[("GET", "chat/models"), ("POST", "chat"), ("GET", "no-such-route")],
]
NO_TOKEN = {"Authorization": None}
OWN_TOKEN = "my+own/token-0123456789=="
MAX_BODY_BYTES, MAX_CONNECTIONS = 1 << 20, 128


@pytest.fixture(scope="module")
def view():
    with serving(INFERSPY, "view", RECORDING, *ANY_PORT) as server:
        yield server


@pytest.fixture(scope="module")
def idle():
    with serving(INFERSPY, "serve", *ANY_PORT) as server:
        yield server


def connect(server):
    return socket.create_connection((server.host, server.port), PATIENCE_S)


def exchange(server, request):
    """The status of the answer to these bytes, or None if the server just hangs up."""
    with connect(server) as connection, contextlib.suppress(ConnectionError):
        connection.sendall(request)
        with connection.makefile("rb") as answer:
            words = answer.readline().split()
            return int(words[1]) if words else None


def test_view_serves_the_recording_and_its_report(view):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[0-9a-f]{32}", view.url)
    status = view.status()
    assert (status["mode"], status["state"], status["can_control"]) == ("view", "stopped", False)
    assert view.get("/api/v1/recording").body == RECORDING.read_bytes()
    assert view.get("/api/v1/report").json == read_report(RECORDING)
    assert view.post(START, {"next": True}).status == 404


def test_the_page_may_run_only_its_own_script(view):
    page = view.get("/", NO_TOKEN)
    assert (page.status, page.headers["Content-Type"]) == (200, "text/html; charset=utf-8")
    assert view.token not in page.text
    rules = page.headers["Content-Security-Policy"].split("; ")
    policy = dict(rule.split(" ", 1) for rule in rules)
    scripts = re.findall(rb"<script[^>]*>(.*?)</script>", page.body, re.DOTALL)
    hashes = [base64.b64encode(hashlib.sha256(script).digest()).decode() for script in scripts]
    assert hashes
    assert policy["script-src"].split() == [f"'sha256-{digest}'" for digest in hashes]
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert policy["connect-src"] == "'self'"


@pytest.mark.parametrize("path", ["/", STATUS, "/api/v1/recording", "/missing"])
def test_no_answer_is_cached_sniffed_or_shared(view, path):
    headers = view.get(path).headers
    assert headers["Cache-Control"] == "no-store"
    assert headers["X-Content-Type-Options"] == "nosniff"
    assert headers["Referrer-Policy"] == "no-referrer"
    assert headers["Cross-Origin-Resource-Policy"] == "same-origin"
    assert not [name for name in headers if name.startswith(("Access-Control", "Set-Cookie"))]


@pytest.mark.parametrize(
    ("headers", "status", "cause"),
    [
        (NO_TOKEN, 401, "no token"),
        ({"Authorization": "Bearer " + "0" * 32}, 401, "token is wrong"),
        ({"Host": "site.example"}, 403, "Host"),
        ({"Origin": "http://site.example"}, 403, "another site"),
        ({"Origin": "null"}, 403, "another site"),
        ({"Sec-Fetch-Site": "cross-site"}, 403, "another site"),
    ],
)
def test_every_route_is_guarded(idle, headers, status, cause):
    for method, name in ROUTES:
        body = {"next": True} if method == "POST" else None
        answer = idle.request(method, f"/api/v1/{name}", body, headers)
        assert answer.status == status, name
        assert cause in answer.json["error"]
        assert answer.json["fix"]
        assert idle.token not in answer.text
    assert idle.status()["state"] == "idle"


def test_its_own_page_and_a_tunnel_get_in(view):
    assert view.get(f"{STATUS}?token={view.token}", NO_TOKEN).status == 200
    assert view.get(STATUS, {"Origin": view.origin, "Sec-Fetch-Site": "same-origin"}).status == 200
    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert view.get(STATUS, tunnel).status == 200


def test_each_server_has_a_token_of_its_own(view, idle):
    assert view.get(f"{STATUS}?token={idle.token}", NO_TOKEN).status == 401


class BlankPage(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()

    def log_message(self, *_):
        pass


def test_another_page_in_the_browser_is_refused_even_with_the_token(idle, browser):
    attempts = """async ([origin, token]) => {
        const body = JSON.stringify({next: true});
        const post = {method: "POST", mode: "no-cors", body};
        await fetch(`${origin}/api/v1/start?token=${token}`, post).catch(() => {});
        return fetch(`${origin}/api/v1/status?token=${token}`).then(() => "read", () => "refused");
    }"""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), BlankPage) as site:
        threading.Thread(target=site.serve_forever, args=[0.02], daemon=True).start()
        with browser.new_context() as context:
            page = context.new_page()
            page.goto(f"http://127.0.0.1:{site.server_port}/", timeout=PATIENCE_S * 1000)
            outcome = page.evaluate(attempts, [idle.origin, idle.token])
        site.shutdown()
    assert outcome == "refused"
    assert idle.status()["state"] == "idle"


def test_unknown_routes_and_methods_are_named(view):
    for path in ["/api/v1/nothing", "/index.html", str(RECORDING)]:
        answer = view.get(path)
        assert (answer.status, answer.json["error"]) == (404, f"this server has no route {path}")
    assert "\ufffd" in view.get("/%ff%0d%0a").json["error"]
    answer = view.post(STATUS)
    assert (answer.status, answer.headers["Allow"]) == (405, "GET")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"next": tru', "not JSON"),
        (b"{} {}", "not JSON"),
        (b'{"target": "\xff"}', "not JSON"),
        (b'{"next": true}\0', "NUL"),
        (b'/* " */' + b"[" * 100_000, "not JSON"),
        (b"[1]", "must be a JSON object"),
        (b'{"a":' * 17 + b"1" + b"}" * 17, "more than 16 deep"),
        (b"[" * MAX_BODY_BYTES, "more than 16 deep"),
    ],
    ids=lambda value: value if isinstance(value, str) else len(value),
)
def test_a_bad_body_is_explained(idle, body, cause):
    answer = idle.post(START, body)
    assert answer.status == 400
    assert cause in answer.json["error"]


def test_brackets_within_a_string_are_not_nesting(idle):
    assert idle.post("/api/v1/start", {"target": '\\"/' + "[" * 50}).json["error"].count("[") >= 50


def test_a_large_body_is_refused(idle):
    answer = idle.post(START, b" " * (MAX_BODY_BYTES + 1))
    assert answer.status == 413
    assert str(MAX_BODY_BYTES) in answer.json["error"]
    head = f"POST {START}?token={idle.token} HTTP/1.1\r\nHost: localhost\r\n".encode()
    assert exchange(idle, head + b"Content-Length: 99999999999\r\n\r\n") == 413
    pieces = (b"10000\r\n" + b" " * 0x10000 + b"\r\n") * 17 + b"0\r\n\r\n"
    assert exchange(idle, head + b"Transfer-Encoding: chunked\r\n\r\n" + pieces) == 413


def test_broken_requests_leave_it_serving(view):
    long_header = b"GET / HTTP/1.1\r\nHost: localhost\r\nCookie: " + b"a" * 100_000 + b"\r\n\r\n"
    assert exchange(view, long_header) in (431, None)
    assert exchange(view, b"\x16\x03\x01 not HTTP at all\r\n\r\n") in (400, None)
    assert exchange(view, b"GET / HTTP/1.0\r\n\r\n") == 403
    assert view.get(STATUS).status == 200


def test_a_connection_is_used_again(view):
    connection = http.client.HTTPConnection(view.host, view.port, timeout=PATIENCE_S)
    with contextlib.closing(connection):
        for path in [STATUS, "/api/v1/recording", STATUS]:
            connection.request("GET", f"{path}?token={view.token}")
            answer = connection.getresponse()
            assert (answer.status, answer.will_close) == (200, False)
            assert answer.read()


def test_connections_are_limited_and_freed_again(serve):
    server = serve("view", RECORDING)
    request = b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with contextlib.ExitStack() as streams:
        for _ in range(MAX_CONNECTIONS):
            streams.enter_context(server.events("/api/v1/stream"))
        assert exchange(server, request) is None
    wait_until(lambda: exchange(server, request) == 200, "a free connection")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_view_though_clients_are_connected(serve, number):
    server = serve("view", RECORDING)
    with server.events("/api/v1/stream") as events, connect(server) as halfway:
        halfway.sendall(b"GET / HT")
        events.until("status")
        assert server.stop(number) == 0


def test_a_port_that_was_asked_for_is_never_changed(view):
    result = inferspy("view", RECORDING, "--listen", view.port)
    assert result.returncode == 1
    assert f"port {view.port} of 127.0.0.1 is in use" in result.stderr


def test_the_default_port_gives_way():
    command = [INFERSPY, "view", RECORDING]
    with serving(*command) as first, serving(*command) as second:
        assert first.host == second.host == "127.0.0.1"
        assert first.port != second.port
        assert second.status()["mode"] == "view"


def test_any_other_address_needs_the_token_too():
    with serving(INFERSPY, "view", RECORDING, "--listen", "0.0.0.0:0") as server:
        assert "nothing is encrypted" in server.stderr
        assert server.get(STATUS, {"Host": "desk.example"}).status == 200
        assert server.get(STATUS, {"Host": "desk.example", **NO_TOKEN}).status == 401
        assert server.get(STATUS, {"Origin": "http://site.example"}).status == 403


@pytest.mark.parametrize("address", ["0", ":0", "localhost:0"])
def test_forms_of_address(address):
    with serving(INFERSPY, "view", RECORDING, "--listen", address) as server:
        assert (server.host, server.status()["mode"]) == ("127.0.0.1", "view")
        assert "Other machines" not in server.stderr


def test_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6")
    with serving(INFERSPY, "view", RECORDING, "--listen", "[::1]:0") as server:
        assert (server.host, server.status()["mode"]) == ("::1", "view")
        assert server.get(STATUS, {"Host": "site.example"}).status == 403


def test_a_token_of_ones_own(serve, tmp_path):
    by_variable = serve("view", RECORDING, env={"INFERSPY_TOKEN": OWN_TOKEN})
    (tmp_path / "token").write_bytes(f"\ufeff{OWN_TOKEN}\r\n".encode())
    by_file = serve(
        "view", RECORDING, "--token-file", tmp_path / "token", env={"INFERSPY_TOKEN": "x" * 20}
    )
    for server in (by_variable, by_file):
        assert server.token == OWN_TOKEN
        assert server.get(STATUS).status == 200
        assert server.get(f"{STATUS}?{server.url.split('?')[1]}", NO_TOKEN).status == 200


def test_the_program_that_run_starts_gets_neither_token_nor_socket():
    command = ["run", "--serve", *ANY_PORT, "--", "sh", "-c", "env; ls -l /proc/$$/fd"]
    result = inferspy(*command, env={"INFERSPY_TOKEN": "t" * 20}, check=True)
    assert "?token=" + "t" * 20 in result.stderr
    assert "PATH=" in result.stdout
    assert "INFERSPY_TOKEN" not in result.stdout
    assert "socket:" not in result.stdout


@pytest.mark.parametrize(
    ("token", "cause"),
    [
        (b"", "16 to 256 characters"),
        (b"secret", "16 to 256 characters"),
        (b"secret" * 500, "16 to 256 characters"),
        (b"secret with spaces in it", "only letters, digits"),
        (("secret" * 4).encode("utf-16"), "UTF-8"),
    ],
    ids=["empty", "short", "long", "spaces", "utf-16"],
)
def test_a_bad_token_is_refused_and_not_shown(tmp_path, token, cause):
    (tmp_path / "token").write_bytes(token)
    result = inferspy("view", RECORDING, *ANY_PORT, "--token-file", tmp_path / "token")
    assert result.returncode == 2
    assert cause in result.stderr
    assert "secret" not in result.stderr


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ([], 2, "name a recording"),
        (["missing.ispy", *ANY_PORT], 1, "cannot read missing.ispy"),
        ([ROOT / "Makefile", *ANY_PORT], 1, "is not an inferspy recording"),
        ([RECORDING, "--listen", "65536"], 2, "from 0 to 65535"),
        ([RECORDING, "--listen", "localhost:http"], 2, "--listen takes HOST:PORT"),
        ([RECORDING, "--listen", "::1"], 2, "[IPV6]:PORT"),
        ([RECORDING, "--listen", ""], 2, "--listen takes HOST:PORT"),
        ([RECORDING, "--token-file", "missing"], 2, "cannot read missing"),
    ],
)
def test_wrong_use_of_view(words, status, cause):
    result = inferspy("view", *words)
    assert result.returncode == status
    assert cause in result.stderr
    assert "token=" not in result.stderr
