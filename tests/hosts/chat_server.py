"""chat_server.py LOG: a stand-in for an OpenAI-compatible server, for what a real one will not do.

It prints its port. The model's name picks a method of Answers. Each request, and each client that
hangs up early, adds a line of JSON to LOG.
"""

import json
import select
import socket
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>\n\ndata: **a**'


def log(**entry):
    with open(sys.argv[1], "a", encoding="utf-8") as file:
        print(json.dumps(entry), file=file)


class Answers:
    def __init__(self, handler, request):
        self.handler, self.request, self.has_begun = handler, request, False

    def _send(self, data):
        if not self.has_begun:
            self.handler.send_response(200)
            self.handler.send_header("Content-Type", "text/event-stream")
            self.handler.send_header("Transfer-Encoding", "chunked")
            self.handler.end_headers()
            self.has_begun = True
        self.handler.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _event(self, **value):
        self._send(b"data: %s\n\n" % json.dumps(value).encode())

    def _say(self, *texts, key="content"):
        for text in texts:
            self._event(choices=[{"delta": {key: text}, "finish_reason": None}], usage=None)

    def _finish(self, tokens=None):
        self._event(choices=[{"delta": {}, "finish_reason": "stop"}])
        if tokens is not None:
            self._event(choices=[], usage={"completion_tokens": tokens})
        self._send(b"data: [DONE]\n\n")
        self._send(b"")

    def _wait_for_hang_up(self):
        select.select([self.handler.connection], [], [])
        raise ConnectionResetError

    def echo(self):
        """The last message, a character at a time, with each byte sent by itself."""
        text = self.request["messages"][-1]["content"]
        for character in text:
            event = json.dumps({"choices": [{"delta": {"content": character}}]}, ensure_ascii=False)
            for byte in f": comment\r\ndata:{event}\r\n\r\n".encode():
                self._send(bytes([byte]))
        self._finish(tokens=len(text))

    def busy(self):
        """Ten tokens, each after 20 ms of CPU time."""
        start = time.process_time()
        for token in range(1, 11):
            while time.process_time() < start + 0.02 * token:
                pass
            self._say(f"{token} ")
        self._finish(tokens=10)

    def resting(self):
        """Two tokens, each after 100 ms of sleep."""
        for text in ("z", "z"):
            time.sleep(0.1)
            self._say(text)
        self._finish(tokens=2)

    def markup(self):
        self._say(MARKUP)
        self._finish(tokens=1)

    def thinking(self):
        """It also leaves the count of tokens out."""
        self._say("Let me ", key="reasoning_content")
        self._say("think.", key="reasoning")
        self._say("42")
        self._finish()

    def unstreamed(self):
        choice = {"message": {"content": "All at once."}, "finish_reason": "stop"}
        self.handler.reply(
            200, json.dumps({"choices": [choice], "usage": {"completion_tokens": 4}})
        )

    def endless(self):
        while True:
            self._say("more ")
            time.sleep(0.05)

    def flood(self):
        while True:
            self._say("x" * 100_000)

    def long_line(self):
        while True:
            self._send(b"x" * 100_000)

    def silent(self):
        self._wait_for_hang_up()

    def stalled(self):
        self._say("Half of ")
        self._wait_for_hang_up()

    def cut(self):
        self._say("Half of ")

    def unfinished(self):
        self._say("Half of ")
        self._send(b"")

    def failing(self):
        self._say("Half of ")
        self._event(error={"message": "out of memory", "code": None})
        self._send(b"")

    def garbled(self):
        self._send(b"data: {not json\n\n")
        self._send(b"")

    def loading(self):
        self.handler.reply(503, json.dumps({"error": {"message": "Loading model", "code": 503}}))

    def web_page(self):
        self.handler.reply(200, "<h1>Welcome</h1>")

    def redirect(self):
        self.handler.reply(307, "", Location="/elsewhere")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def reply(self, status, text, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(text.encode()), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self):
        log(path=self.path, headers=dict(self.headers))
        if self.path != "/v1/models":
            return self.reply(404, "Not Found")
        names = [name for name in vars(Answers) if not name.startswith("_")]
        self.reply(200, json.dumps({"data": [{"id": name} for name in names]}))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        log(path=self.path, headers=dict(self.headers), body=request)
        self.close_connection = True
        if self.path != "/v1/chat/completions" or request["model"] not in vars(Answers):
            return self.reply(404, json.dumps({"error": "no such model"}))
        try:
            getattr(Answers(self, request), request["model"])()
        except ConnectionError:
            log(hung_up=request)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    # Wine tells a socket's owner only once that has touched the socket beneath, as this does.
    server.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(server.server_port, flush=True)
    server.serve_forever()
