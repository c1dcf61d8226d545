"""An OTLP/HTTP receiver that decodes with OpenTelemetry's own message definitions."""

import contextlib
import json
import threading
import time
from dataclasses import dataclass, field
from http.client import HTTPMessage
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from harness import wait_until

METRICS, TRACES = "/v1/metrics", "/v1/traces"
# The last requests get half of it, and a loaded machine must not lose them.
PATIENT = {"OTEL_EXPORTER_OTLP_TIMEOUT": "240000"}


def attributes(message):
    pairs = {
        pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in message.attributes
    }
    assert len(pairs) == len(message.attributes)
    return pairs


def decode(kind, body):
    message = kind.FromString(body)
    size = message.ByteSize()
    message.DiscardUnknownFields()
    assert message.ByteSize() == size, "it holds a field that OTLP does not define"
    return message


def value(point):
    return getattr(point, point.WhichOneof("value"))


@dataclass
class Request:
    path: str
    headers: HTTPMessage
    body: bytes
    time: float = field(default_factory=time.monotonic)

    @property
    def resource(self):
        return attributes(
            decode(ExportMetricsServiceRequest, self.body).resource_metrics[0].resource
        )

    @property
    def metrics(self):
        (group,) = decode(ExportMetricsServiceRequest, self.body).resource_metrics
        (scoped,) = group.scope_metrics
        by_name = {metric.name: metric for metric in scoped.metrics}
        assert len(by_name) == len(scoped.metrics)
        return by_name

    @property
    def spans(self):
        (group,) = decode(ExportTraceServiceRequest, self.body).resource_spans
        return list(group.scope_spans[0].spans)

    def points(self, name):
        metric = self.metrics.get(name)
        return list(getattr(metric, metric.WhichOneof("data")).data_points) if metric else []

    def health(self, name, what):
        """One of the exporter's own counters."""
        points = self.points(f"inferspy.agent.{name}")
        return sum(value(point) for point in points if attributes(point)["inferspy.what"] == what)


@dataclass
class Reply:
    """A status of None closes the connection with no answer."""

    status: int | None = 200
    headers: dict = field(default_factory=dict)
    body: bytes = b""
    held_until: threading.Event | None = None


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        size = int(self.headers["Content-Length"])
        if len(body := self.rfile.read(size)) < size:
            return
        self.server.requests.append(Request(self.path, self.headers, body))
        script = self.server.scripts.get(self.path)
        reply = script.pop(0) if script else Reply()
        if reply.held_until:
            reply.held_until.wait()
        if reply.status is None:
            return
        with contextlib.suppress(ConnectionError):
            self.send_response(reply.status)
            for name, text in {"Content-Length": len(reply.body), **reply.headers}.items():
                self.send_header(name, text)
            self.end_headers()
            self.wfile.write(reply.body)

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    """`scripts` gives each path's first replies. The rest are accepted."""

    def __init__(self, scripts=None, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.requests, self.scripts = [], scripts or {}
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()

    def at(self, path):
        return [request for request in self.requests if request.path == path]

    def wait_for(self, path, count=1):
        wait_until(lambda: len(self.at(path)) >= count, f"{count} requests to {path}")
        return self.at(path)

    @property
    def spans(self):
        return [span for request in self.at(TRACES) for span in request.spans]


def write_config(folder, **otlp):
    path = folder / "monitoring.yaml"
    path.write_text(json.dumps({"monitoring": {"exporters": {"otlp": otlp}}}, indent=1))
    return path
