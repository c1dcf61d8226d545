"""The playground of inferspy.exe, through WinHTTP. Wine knows the ports of its own programs only,
so the server that is measured is the stand-in, on a Windows Python. Wine's WinHTTP holds a
chunk back, and its caller too, until the next one begins: so no stall mid-response is tried."""

import pytest

import wine
from chat_support import ChatServer, chat, chat_until, order, recorded_marks
from harness import HOSTS, wait_until
from server_support import ANY_PORT, Server

MODELS = "/api/v1/chat/models"


@pytest.fixture
def serve_chat(start_windows):
    def start_serving(url, *words, **options):
        command = [wine.need_inferspy(), "serve", *ANY_PORT, "--chat", url, *words]
        return Server(start_windows(*command, **options))

    return start_serving


def test_a_server_is_found_measured_and_left(serve_chat, start_windows, tmp_path):
    log = tmp_path / "chat.jsonl"
    process = start_windows(wine.NEW_ORT.python, HOSTS / "chat_server.py", log)
    stand_in = ChatServer(process, int(process.stdout.readline()), log, "echo")
    server = serve_chat(stand_in.url, env={"INFERSPY_CHAT_KEY": "sesame"})
    listing = server.get(MODELS).json
    assert listing["process"] == "python.exe", listing
    assert "echo" in listing["models"]

    response = chat_until(lambda r: 0.15 < r.usage["cpu_seconds"] < 0.26, server, "busy")
    assert response.usage["rss_bytes"]["max"] > 1e6
    assert wait_until(lambda: recorded_marks(server))[0]["pid"] == listing["pid"]

    assert chat(server, "echo", "é😀\n").text == "é😀\n"
    for model, message in [
        ("cut", "was cut off mid-response"),
        ("loading", "HTTP status 503: Loading model"),
        ("redirect", "HTTP status 307"),
    ]:
        assert message in chat(server, model).error["error"]
    assert stand_in.entries()[-1]["path"] == "/v1/chat/completions"
    assert stand_in.entries()[-1]["headers"]["Authorization"] == "Bearer sesame"

    with server.events("/api/v1/chat", order("endless")) as events:
        events.until("delta")
    wait_until(lambda: "hung_up" in stand_in.entries()[-1])


def test_servers_that_are_down_or_slow(serve_chat, down_chat_url, mock_chat_server):
    down, slow = serve_chat(down_chat_url), serve_chat(mock_chat_server.url, "--chat-timeout", 0.3)
    assert f"cannot reach {down_chat_url}" in down.get(MODELS).json["error"]
    assert "is too slow" in chat(slow, "silent").error["error"]


def test_a_real_model_answers(serve_chat, llama_server):
    prompt = "What is the capital of France?"
    server = serve_chat(llama_server.url)
    response = chat(server, llama_server.model, prompt, max_tokens=12, temperature=0)
    assert (response.error, response.done["tokens_estimated"]) == (None, False)
    assert "Paris" in response.text or llama_server.model == "generated"
