"""The playground's routes, with llama.cpp and with a stand-in that misbehaves."""

import contextlib
import os
import socket
import sys
from pathlib import Path

import pytest

from chat_support import chat, chat_until, order, recorded_marks, running_llama
from harness import HOSTS, INFERSPY, inferspy, wait_until
from server_support import ANY_PORT, serving
from test_attach import open_folder, unprivileged  # noqa: F401
from test_energy import machine  # noqa: F401
from test_nvml import FIRST, library  # noqa: F401
from vendor import MIB

CHAT, MODELS = "/api/v1/chat", "/api/v1/chat/models"


@pytest.fixture(scope="module")
def playground(mock_chat_server):
    with serving(INFERSPY, "serve", *ANY_PORT, "--chat", mock_chat_server.url) as server:
        yield server


def cpu_seconds(pid):
    """By the kernel's count, in its ticks."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def why_no_usage(response):
    assert response.usage["recording"] is response.usage["cpu_percent"] is None
    (lack,) = response.usage["unavailable"]
    return lack["why"]


def test_a_real_model_answers_and_is_measured(serve, llama_server):
    server = serve("serve", "--chat", f"localhost:{llama_server.port}")
    endpoint = f"http://localhost:{llama_server.port}/v1"
    assert server.status()["playground"] == {"endpoint": endpoint}
    assert server.get(MODELS).json == {
        "endpoint": endpoint,
        "pid": llama_server.pid,
        "process": "llama-server",
        "why": None,
        "fix": None,
        "models": [llama_server.model],
    }
    assert server.status()["state"] == "idle"

    used = [cpu_seconds(llama_server.pid)]

    def agrees_with_the_kernel(response):
        used.append(cpu_seconds(llama_server.pid))
        return response.usage["cpu_seconds"] == pytest.approx(used[-1] - used[-2], abs=0.04)

    prompt = "What is the capital of France?"
    response = chat_until(
        agrees_with_the_kernel, server, llama_server.model, prompt, max_tokens=12, temperature=0
    )
    assert "Paris" in response.text or llama_server.model == "generated"
    done, usage = response.done, response.usage
    assert 1 < response.pieces <= done["tokens"] <= 12
    assert not done["tokens_estimated"]
    assert done["finish_reason"] in ("stop", "length")
    assert 0 < done["first_token_ms"] <= response.seconds * 1000
    assert usage["recording"] == server.status()["recording"]
    assert usage["cpu_percent"]["mean"] == pytest.approx(
        100 * usage["cpu_seconds"] / response.seconds, rel=0.01
    )
    assert usage["rss_bytes"]["max"] > 10e6

    duration_ns = done["end_ns"] - done["start_ns"]
    (mark,) = wait_until(
        lambda: [mark for mark in recorded_marks(server) if mark["duration_ns"] == duration_ns]
    )
    assert (mark["name"], mark["subject"]) == ("chat_response", llama_server.model)
    assert (mark["pid"], mark["value"]) == (llama_server.pid, done["tokens"])
    assert mark["first_output_ns"] == pytest.approx(done["first_token_ms"] * 1e6)
    assert "France" not in server.get("/api/v1/records").text

    refused = chat(server, llama_server.model, "word " * 3000)
    assert "HTTP status 400" in refused.error["error"]
    assert "context" in refused.error["error"]


def test_a_real_server_that_dies_mid_response(serve, tmp_path):
    with running_llama(tmp_path) as llama:
        server = serve("serve", "--chat", llama.url)
        story = order(
            llama.model, "Write a long story.", temperature=0, max_tokens=1500, usage=True
        )
        with server.events(CHAT, story) as events:
            events.until("delta")
            llama.process.kill()
            assert "was cut off mid-response" in events.until("error").json["error"]
            done = events.until("done").json
            assert done["finish_reason"] is None
            assert done["tokens_estimated"]
            events.until("usage")
        server.wait_for_state("stopped")


def test_a_200_ms_response_gets_its_own_cpu_time(playground):
    """The stand-in counts its own CPU time, so the truth is known however busy the machine is."""
    chat_until(lambda r: r.usage["cpu_seconds"] == pytest.approx(0.2, rel=0.1), playground, "busy")
    rest = chat_until(lambda r: r.usage["cpu_seconds"] < 0.02, playground, "resting")
    assert rest.usage["rss_bytes"]["min"] > 1e6
    assert rest.done["first_token_ms"] >= 100


def test_tokens_a_second_leave_the_wait_for_the_first_out(playground):
    def is_right(response):
        writing_s = response.seconds - response.done["first_token_ms"] / 1000
        return response.done["tokens_per_s"] == pytest.approx(9 / writing_s, rel=0.05)

    chat_until(is_right, playground, "busy")


def test_joules_a_token(serve, mock_chat_server, machine):  # noqa: F811
    server = serve("serve", "--chat", mock_chat_server.url, env={"INFERSPY_SYSROOT": str(machine)})
    usage = chat_until(lambda r: r.usage["joules"], server, "busy").usage
    meters = {meter["kind"]: meter["energy_j"] for meter in usage["energy"]}
    assert usage["joules"] <= 1.001 * (meters["cpu"] + meters["dram"])
    assert usage["joules_per_token"] == pytest.approx(usage["joules"] / 10)
    assert usage["joules_estimated"]
    assert usage["devices"] or "accelerators" in [lack["what"] for lack in usage["unavailable"]]


def test_a_response_gets_its_part_of_a_gpu(serve, mock_chat_server, library, tmp_path):  # noqa: F811
    """By the figures of tests/standins/nvml.c."""
    (tmp_path / "pid").write_text(f"{mock_chat_server.pid}\n")
    env = {**library, "NVML_STANDIN": "", "NVML_STANDIN_PIDS": str(tmp_path / "pid")}
    server = serve("serve", "--chat", mock_chat_server.url, "--gpu", "nvml", env=env)

    def gpu(response):
        return next((each for each in response.usage["devices"] if each["id"] == FIRST), {})

    def has_share(response):
        return gpu(response).get("scope") == "process" and response.usage["joules"]

    response = chat_until(has_share, server, "busy")
    assert gpu(response)["memory_used_bytes"]["max"] == 512 * MIB
    assert 0 < gpu(response)["utilization_percent"]["mean"] <= 100
    assert response.usage["joules_estimated"]


def test_text_comes_through_whatever_its_pieces(playground, mock_chat_server):
    text = 'é😀 "\\\n\ndata: [DONE]\r\n\x1b[0m</script>'
    response = chat(playground, "echo", text, max_tokens=99, temperature=0.5)
    assert (response.text, response.error, response.done["tokens"]) == (text, None, len(text))
    sent = [entry for entry in mock_chat_server.entries() if "body" in entry][-1]
    assert sent["body"] == {
        **order("echo", text, max_tokens=99, temperature=0.5),
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    assert "Authorization" not in sent["headers"]


def test_thinking_is_output_and_uncounted_tokens_are_estimated(playground):
    response = chat(playground, "thinking")
    assert (response.reasoning, response.text) == ("Let me think.", "42")
    assert (response.done["tokens"], response.done["tokens_estimated"]) == (3, True)


def test_an_answer_that_is_not_streamed_has_no_rate(playground):
    response = chat(playground, "unstreamed")
    assert (response.text, response.error) == ("All at once.", None)
    assert (response.done["tokens"], response.done["tokens_per_s"]) == (4, None)


@pytest.mark.parametrize(
    ("model", "text", "message"),
    [
        ("cut", "Half of ", "was cut off mid-response"),
        ("unfinished", "Half of ", "was cut off mid-response"),
        ("failing", "Half of ", "failed: out of memory"),
        ("loading", "", "HTTP status 503: Loading model"),
        ("unheard-of", "", "HTTP status 404: no such model"),
        ("garbled", "", "did not answer as an OpenAI-compatible server does: {not json"),
        ("web_page", "", "did not answer as an OpenAI-compatible server does: <h1>"),
        ("long_line", "", "more than 1 MiB in one piece"),
    ],
)
def test_a_broken_response_says_what_happened(playground, mock_chat_server, model, text, message):
    response = chat(playground, model)
    assert response.text == text
    assert response.error["error"].startswith(mock_chat_server.url)
    assert message in response.error["error"]
    assert response.done["finish_reason"] is None


def test_a_response_without_end_is_stopped(playground):
    response = chat(playground, "flood")
    assert "limit of 4 MiB" in response.error["error"]
    assert 4e6 <= len(response.text) <= 4 << 20


def test_a_server_that_is_down(serve, down_chat_url):
    server = serve("serve", "--chat", down_chat_url)
    answer, response = server.get(MODELS), chat(server, "any", usage=True)
    assert answer.status == 502
    assert answer.json == response.error
    assert f"cannot reach {down_chat_url}" in response.error["error"]
    assert "start the server" in response.error["fix"]
    assert response.done["first_token_ms"] is response.done["tokens"] is None
    assert "no process here listens" in why_no_usage(response)


def test_a_server_that_is_slow(serve, mock_chat_server):
    server = serve("serve", "--chat", mock_chat_server.url, "--chat-timeout", 0.3)
    error = chat(server, "silent").error
    assert "is too slow: no answer came in 0.3 s" in error["error"]
    assert "--chat-timeout" in error["fix"]
    stalled = wait_until(lambda: (response := chat(server, "stalled")).text and response)
    assert "stalled mid-response" in stalled.error["error"]
    assert server.status()["state"] == "idle"


@pytest.mark.parametrize("model", ["endless", "stalled"])
def test_hanging_up_stops_the_server_and_leaves_a_mark(playground, mock_chat_server, model):
    asked = order(model, f"Stop {model}", usage=True)
    with playground.events(CHAT, asked) as events:
        events.until("delta")
    wait_until(
        lambda: any(
            entry.get("hung_up", {}).get("messages") == asked["messages"]
            for entry in mock_chat_server.entries()
        )
    )
    wait_until(lambda: model in [mark["subject"] for mark in recorded_marks(playground)])


def test_responses_at_once_are_limited_and_noted_and_end_with_inferspy(serve, mock_chat_server):
    server = serve("serve", "--chat", mock_chat_server.url)
    with contextlib.ExitStack() as stack:
        stack.enter_context(server.events(CHAT, order("stalled"))).until("delta")
        chat_until(lambda r: "Another response" in r.usage["notes"][0], server, "busy")
        more = [stack.enter_context(server.open("POST", CHAT, order("stalled"))) for _ in range(12)]
        refused = [answer for answer in more if answer.status != 200]
        assert len(refused) >= 5
        assert refused[0].status == 429
        assert b"8 responses are under way" in refused[0].read()
        assert server.stop() == 0


def test_another_recording_is_left_alone(serve, start, mock_chat_server):
    other = start("sleep", 600)
    server = serve("serve", "--chat", mock_chat_server.url, "--target", other.pid)
    recording = server.status()["recording"]
    response = chat(server, "echo", usage=True)
    assert response.text == "Hello"
    assert "is being recorded" in why_no_usage(response)
    assert server.status()["recording"] == recording
    assert wait_until(lambda: recorded_marks(server))[0]["pid"] == mock_chat_server.pid


def test_it_talks_to_its_endpoint_alone(serve, mock_chat_server, down_chat_url):
    proxies = dict.fromkeys(["http_proxy", "all_proxy"], down_chat_url)
    env = {**proxies, "no_proxy": "", "NO_PROXY": "", "INFERSPY_CHAT_KEY": "sesame"}
    server = serve("serve", "--chat", f"{mock_chat_server.url}/chat/completions", env=env)
    assert chat(server, "echo").text == "Hello"
    assert "redirects are not followed" in chat(server, "redirect").error["fix"]
    sent = [entry for entry in mock_chat_server.entries() if "path" in entry]
    assert (sent[-1]["path"], sent[-1]["body"]["model"]) == ("/v1/chat/completions", "redirect")
    assert sent[-1]["headers"]["Authorization"] == "Bearer sesame"
    assert server.token not in mock_chat_server.log.read_text()
    assert server.post(CHAT, order("echo"), {"Authorization": None}).status == 401
    assert server.get(MODELS, {"Authorization": None}).status == 401


def test_a_wrong_path_is_named(serve, mock_chat_server):
    answer = serve("serve", "--chat", f"{mock_chat_server.url}/x").get(MODELS)
    assert answer.status == 502
    assert "HTTP status 404: Not Found" in answer.json["error"]
    assert "/v1" in answer.json["fix"]


def start_stand_in(start, tmp_path, prelude):
    """Gives the process and its port. `prelude` may change `server` before it serves."""
    script = f"from chat_server import *\nimport os, socket\n{prelude}\n"
    script += "print(server.server_port, flush=True); server.serve_forever()"
    env = {"PYTHONPATH": str(HOSTS), "PYTHONDONTWRITEBYTECODE": "1"}
    process = start(sys.executable, "-c", script, tmp_path / "log", env=env, stderr=None)
    return process, int(process.stdout.readline())


LISTEN = "server = ThreadingHTTPServer(('127.0.0.1', 0), Handler)"


def test_workers_that_share_the_port_count_with_their_parent(serve, start, tmp_path):
    parent, port = start_stand_in(start, tmp_path, f"{LISTEN}\nif os.fork(): os.wait()")
    server = serve("serve", "--chat", f"127.0.0.1:{port}")
    assert server.get(MODELS).json["pid"] == parent.pid
    response = chat_until(lambda r: r.usage["cpu_seconds"] > 0.15, server, "busy")
    assert not any("other processes" in note for note in response.usage["notes"])


def test_a_forwarder_is_not_taken_for_the_server(serve, start, tmp_path):
    rename = "with open('/proc/self/comm', 'w') as name: name.write('docker-proxy')"
    _, port = start_stand_in(start, tmp_path, f"{LISTEN}\n{rename}")
    server = serve("serve", "--chat", f"127.0.0.1:{port}")
    listing = server.get(MODELS).json
    assert listing["pid"] is None
    assert "docker-proxy, which only passes connections on" in listing["why"]
    assert why_no_usage(chat(server, "echo", usage=True)) == listing["why"]


def test_another_users_server_answers_unmeasured(unprivileged, mock_chat_server):  # noqa: F811
    with serving(*unprivileged, "serve", *ANY_PORT, "--chat", mock_chat_server.url) as server:
        response = chat(server, "echo", usage=True)
    assert response.text == "Hello"
    assert "a process that this user cannot see" in why_no_usage(response)


def test_the_address_tells_two_listeners_on_one_port_apart(serve, mock_chat_server):
    with socket.create_server(("127.0.0.2", mock_chat_server.port)):
        server = serve("serve", "--chat", mock_chat_server.url)
        assert server.get(MODELS).json["pid"] == mock_chat_server.pid


def test_a_server_on_ipv6(serve, start, tmp_path):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    family = "ThreadingHTTPServer.address_family = socket.AF_INET6"
    process, port = start_stand_in(
        start, tmp_path, f"{family}\n{LISTEN.replace('127.0.0.1', '::1')}"
    )
    assert serve("serve", "--chat", f"[::1]:{port}").get(MODELS).json["pid"] == process.pid


def test_a_bad_request_names_its_fault(playground):
    for change, fault in [
        ({"model": ""}, '"model"'),
        ({"model": "m" * 1024}, '"model"'),
        ({"messages": []}, '"messages"'),
        ({"messages": ["Hello"]}, 'message 1 needs a "role"'),
        ({"messages": [{"role": "root", "content": ""}]}, 'message 1 needs a "role"'),
        ({"messages": [{"role": "user", "content": 1}]}, '"content"'),
        ({"max_tokens": 0}, '"max_tokens"'),
        ({"max_tokens": 1.5}, '"max_tokens"'),
        ({"temperature": 2.1}, '"temperature"'),
        ({"temperature": "hot"}, '"temperature"'),
        ({"usage": 1}, '"usage"'),
        ({"endpoint": "other"}, 'no field "endpoint"'),
    ]:
        answer = playground.post(CHAT, {**order("echo"), **change})
        assert answer.status == 400
        assert fault in answer.json["error"]


def test_without_a_url_there_is_no_playground(serve):
    server = serve("serve")
    assert server.status()["playground"] is None
    assert server.get(MODELS).status == server.post(CHAT, order("echo")).status == 404


def test_wrong_use(down_chat_url):
    for words, key, fault in [
        (["--chat", "file:///model"], "", "http:// or https://"),
        (["--chat", ""], "", "its host"),
        (["--chat", down_chat_url], "two\nlines", "INFERSPY_CHAT_KEY"),
        (["--chat", down_chat_url, "--chat-timeout", 0], "", "--chat-timeout"),
        (["--chat-timeout", 5], "", "goes with --chat"),
    ]:
        result = inferspy("serve", *ANY_PORT, *words, env={"INFERSPY_CHAT_KEY": key})
        assert result.returncode == 2
        assert fault in result.stderr
