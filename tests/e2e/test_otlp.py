"""OTLP/HTTP: what is sent, where OTEL_* sends it, and what a troubled receiver causes."""

# ruff: noqa: F811

import re
import socket
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from types import SimpleNamespace

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import (
    ExportMetricsServiceResponse,
)
from opentelemetry.proto.metrics.v1 import metrics_pb2
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from harness import (
    INFERSPY,
    NEW_ORT,
    PATIENCE_S,
    execute,
    inferspy,
    need_program,
    record_to,
    wait_until,
)
from host_support import build_host
from otlp_support import METRICS, PATIENT, TRACES, Receiver, Reply, attributes, value, write_config
from probe_support import all_spans
from test_nvml import FIRST, library  # noqa: F401

CUMULATIVE = metrics_pb2.AGGREGATION_TEMPORALITY_CUMULATIVE
DELTA = metrics_pb2.AGGREGATION_TEMPORALITY_DELTA
DURATION = "inferspy.inference.duration"
OFTEN = {**PATIENT, "OTEL_METRIC_EXPORT_INTERVAL": "50", "OTEL_BSP_SCHEDULE_DELAY": "50"}
ENDPOINT = "OTEL_EXPORTER_OTLP_ENDPOINT"

# Runs the model as often as each line of its input says.
ON_ORDER = """
import sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
for line in sys.stdin:
    for _ in range(int(line)):
        session.run(None, {"x": numpy.ones((2, 64), "f4")})
"""


@pytest.fixture(scope="module")
def host_command(models, tmp_path_factory):
    """It makes five inferences, of which the third fails."""
    program = build_host("c", NEW_ORT, tmp_path_factory.getbasetemp())
    return [*program, models / "dense.onnx", "file", "sync"]


@pytest.fixture(scope="module")
def exported(host_command, tmp_path_factory):
    """One run, of which only the last requests are sent."""
    folder = tmp_path_factory.mktemp("otlp")
    env = {
        **PATIENT,
        "OTEL_EXPORTER_OTLP_HEADERS": "X-Key=from env, authorization=Basic%20YQ==",
        "OTEL_RESOURCE_ATTRIBUTES": "team=a%2Cb, service.name=lost,odd=%FF",
        "OTEL_SERVICE_NAME": "ranker",
        "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "2",
    }
    with Receiver() as receiver, Receiver() as overridden:
        keys = {"headers": {"x-key": "from file"}, "slow_inference_ms": 0}
        config = write_config(folder, endpoint=receiver.url, interval_seconds=3600, **keys)
        env[ENDPOINT] = overridden.url
        before_ns = time.time_ns()
        recording = record_to(
            folder / "a.ispy", *host_command, options=["--config", config], env=env
        )
    assert recording.status == 7, recording.stderr
    assert overridden.requests == []
    (last,) = receiver.at(METRICS)
    return SimpleNamespace(recording=recording, receiver=receiver, last=last, before_ns=before_ns)


def test_the_histogram_holds_the_programs_inferences(exported):
    metric = exported.last.metrics[DURATION]
    assert (metric.unit, metric.histogram.aggregation_temporality) == ("s", CUMULATIVE)
    (point,) = metric.histogram.data_points
    assert attributes(point)["inferspy.model"] == "dense.onnx"
    assert "CPU" in attributes(point)["inferspy.provider"]
    spans = [span for span in exported.receiver.spans if not span.status.code]
    seconds = [(span.end_time_unix_nano - span.start_time_unix_nano) / 1e9 for span in spans]
    assert (point.count, point.sum) == (4, pytest.approx(sum(seconds)))
    buckets = pairwise([0, *point.explicit_bounds, float("inf")])
    assert point.bucket_counts == [sum(low < s <= high for s in seconds) for low, high in buckets]
    assert exported.before_ns <= point.start_time_unix_nano <= point.time_unix_nano
    assert [point.as_int for point in exported.last.points("inferspy.inferences")] == [5]
    assert [point.as_int for point in exported.last.points("inferspy.inference.failures")] == [1]


def test_counters_have_opentelemetrys_names(exported):
    metrics = exported.last.metrics
    cpu = metrics["process.cpu.time"]
    assert (cpu.unit, cpu.sum.is_monotonic) == ("s", True)
    recorded = exported.recording.report["process"]["cpu_seconds"]
    assert 0 < cpu.sum.data_points[0].as_double < recorded + 0.1
    for name, metric in metrics.items():
        assert re.fullmatch(r"(inferspy|process|system|hw)(\.[a-z_]+)+", name)
        assert not name.endswith(("total", "seconds", "bytes"))
        assert metric.unit
        assert metric.description


def test_each_slow_inference_is_a_span(exported):
    spans = exported.receiver.spans
    recorded = all_spans(exported.recording, "inference")
    durations = [span.end_time_unix_nano - span.start_time_unix_nano for span in spans]
    assert durations == [entry["duration_ns"] for entry in recorded]
    assert max(len(request.spans) for request in exported.receiver.at(TRACES)) == 2
    assert len({span.trace_id for span in spans}) == len({span.span_id for span in spans}) == 5
    for span in spans:
        assert (span.name, span.kind) == ("inference dense.onnx", Span.SPAN_KIND_INTERNAL)
        assert (len(span.trace_id), len(span.span_id)) == (16, 8)
        assert exported.before_ns < span.start_time_unix_nano < time.time_ns()
        assert attributes(span)["process.pid"] == exported.recording.report["target"]["pid"]
    assert attributes(spans[3])["inferspy.inference.inputs"] == "x[7,64]"
    assert [span.status.code for span in spans] == [0, 0, Status.STATUS_CODE_ERROR, 0, 0]
    assert attributes(spans[2])["error.type"] == "failed"
    assert "63" in spans[2].status.message


def test_headers_and_the_resource_follow_the_file_and_the_variables(exported):
    for request in exported.receiver.requests:
        assert request.headers["Content-Type"] == "application/x-protobuf"
        assert request.headers.get_all("X-Key") == ["from file"]
        assert request.headers["Authorization"] == "Basic YQ=="
    resource = exported.last.resource
    wanted = {"service.name": "ranker", "team": "a,b", "odd": "\ufffd", "os.type": "linux"}
    assert wanted.items() <= resource.items()
    assert resource["host.name"] == socket.gethostname()
    assert "YQ==" not in exported.recording.stderr


def test_run_leaves_the_variables_to_its_program_and_fast_inferences_unsent(
    host_command, record, tmp_path
):
    with Receiver() as receiver:
        assert record("true", env={ENDPOINT: receiver.url}).status == 0
        assert receiver.requests == []
        config = write_config(tmp_path, endpoint=receiver.url, slow_inference_ms=3600_000)
        record(*host_command, options=["--config", config], env=PATIENT)
    assert {request.path for request in receiver.requests} == {METRICS}


@pytest.mark.parametrize("command", ["attach", "serve"])
def test_a_running_program_is_exported_under_its_name(command, serve, start, tmp_path):
    pid = start("sleep", "600").pid
    with Receiver() as receiver:
        config = ["--config", write_config(tmp_path, endpoint=receiver.url)]
        if command == "serve":
            assert serve("serve", "--target", pid, *config, env=PATIENT).stop() == 0
        else:
            inferspy("attach", pid, "--duration", "0.1", *config, env=PATIENT, check=True)
    (point,) = receiver.at(METRICS)[-1].points("inferspy.processes.seen")
    assert (attributes(point)["inferspy.target"], point.as_int) == ("sleep", 1)


def test_levels_and_devices(library, record, tmp_path):
    done = tmp_path / "done"
    env = {**library, **OFTEN, "NVML_STANDIN": "old"}
    names = {"hw.power", "hw.gpu.memory.usage", "process.memory.usage", "process.disk.io"}

    def find_levels():
        for newest in receiver.at(METRICS)[-1:]:
            powered = {attributes(point)["hw.id"] for point in newest.points("hw.power")}
            if FIRST in powered and names <= newest.metrics.keys():
                return newest
        return None

    with Receiver() as receiver, ThreadPoolExecutor() as pool:
        options = ["--config", write_config(tmp_path, endpoint=receiver.url), "--gpu", "nvml"]
        pool.submit(
            record,
            "sh",
            "-c",
            'until [ -e "$0" ]; do sleep 0.02; done',
            done,
            options=options,
            env=env,
        )
        try:
            request = wait_until(find_levels, "the device's metrics")
        finally:
            done.touch()
    power = {attributes(point)["hw.id"]: point for point in request.points("hw.power")}[FIRST]
    assert (power.as_double, attributes(power)["hw.type"]) == (90, "gpu")
    assert request.metrics["hw.power"].WhichOneof("data") == "gauge"
    memory = request.metrics["process.memory.usage"]
    assert (memory.unit, memory.WhichOneof("data"), memory.sum.is_monotonic) == ("By", "sum", False)
    assert memory.sum.data_points[0].as_int > 0
    directions = [attributes(p)["disk.io.direction"] for p in request.points("process.disk.io")]
    assert directions == ["read", "write"]


def test_a_stuck_receiver_fills_a_bounded_queue_and_holds_up_nothing(models, start, tmp_path):
    release = threading.Event()
    scripts = {TRACES: [Reply(503, held_until=release)], METRICS: []}
    env = {
        **OFTEN,
        "OTEL_BSP_MAX_QUEUE_SIZE": "10",
        "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE": "Delta",
    }

    def total(measure):
        return sum(measure(request) for request in receiver.at(METRICS))

    def run(count, then):
        print(count, file=process.stdin, flush=True)
        wait_until(lambda: total(lambda r: sum(p.count for p in r.points(DURATION))) == then)

    with Receiver(scripts) as receiver:
        config = write_config(tmp_path, endpoint=receiver.url, slow_inference_ms=0)
        program = [NEW_ORT.python, "-c", ON_ORDER, models / "dense.onnx"]
        process = start(INFERSPY, "run", "--config", config, "--", *program, env=env)
        try:
            run(1, then=1)
            receiver.wait_for(TRACES)
            run(100, then=101)
        finally:
            release.set()
        wait_until(lambda: total(lambda r: r.health("export_drops", "spans")) == 90)
        process.communicate(timeout=PATIENCE_S)
    first, retry, rest = receiver.at(TRACES)
    assert (retry.body, len(rest.spans)) == (first.body, 10)
    requests = [request for request in receiver.at(METRICS) if request.points(DURATION)]
    assert requests[0].metrics[DURATION].histogram.aggregation_temporality == DELTA
    points = [request.points(DURATION)[0] for request in requests]
    assert sum(sum(point.bucket_counts) for point in points) == 101
    assert all(a.time_unix_nano == b.start_time_unix_nano for a, b in pairwise(points))


def test_what_may_pass_is_retried_no_sooner_than_asked(serve):
    script = [Reply(None), Reply(), Reply(429, {"retry-after": "2"})]
    with Receiver({METRICS: script}) as receiver:
        server = serve("serve", env={**OFTEN, ENDPOINT: receiver.url})
        times = [request.time for request in receiver.wait_for(METRICS, 4)]
        assert server.stop() == 0
    # A loaded machine only makes these longer.
    assert times[1] - times[0] >= 0.5
    assert times[3] - times[2] >= 2
    assert server.stderr.count(f"OTLP metrics to {receiver.url}{METRICS}: ") == 2
    assert "accepted again" in server.stderr


def test_what_is_refused_or_partly_accepted_is_counted_and_not_retried(serve):
    partial = {"rejected_data_points": 2, "error_message": "too\x1b old"}
    body = ExportMetricsServiceResponse(partial_success=partial).SerializeToString()
    with Receiver() as elsewhere, Receiver() as receiver:
        moved = Reply(307, {"Location": elsewhere.url + METRICS})
        script = [Reply(body=body), Reply(400), Reply(500, body=b"<" * 200_000), moved]
        receiver.scripts[METRICS] = script
        server = serve("serve", env={**OFTEN, ENDPOINT: receiver.url})
        requests = receiver.wait_for(METRICS, 5)[:5]
        assert server.stop() == 0
    assert [request.health("export_failures", "metrics") for request in requests] == [0, 0, 1, 2, 3]
    assert requests[1].health("export_drops", "metrics") == 2
    assert requests[1].health("exports", "metrics") == 1
    assert "accepted, with 2 rejected: too  old" in server.stderr
    assert elsewhere.requests == []


@pytest.mark.parametrize("listens", [False, True], ids=["refusing", "silent"])
def test_a_dead_endpoint_does_not_keep_serve_from_ending(serve, listens):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        if listens:
            dead.listen()
        env = {ENDPOINT: f"http://127.0.0.1:{dead.getsockname()[1]}"}
        server = serve("serve", env={**env, "OTEL_EXPORTER_OTLP_TIMEOUT": "400"})
        assert server.stop() == 0
    assert "Sending OTLP metrics to http://127.0.0.1:" in server.stderr


@pytest.mark.parametrize(
    ("env", "paths"),
    [
        ({ENDPOINT: "{}/otlp/"}, ["/otlp/v1/metrics"]),
        ({ENDPOINT: "{}/v1/traces"}, [METRICS]),
        ({ENDPOINT: "{}/a", "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT": "{}/b/"}, ["/b/"]),
        ({"OTEL_EXPORTER_OTLP_METRICS_ENDPOINT": "{}"}, ["/"]),
        ({ENDPOINT: "{}", "OTEL_METRICS_EXPORTER": "none"}, []),
        ({ENDPOINT: "{}", "OTEL_SDK_DISABLED": "TRUE"}, []),
    ],
)
def test_variables_choose_the_path(serve, env, paths):
    with Receiver() as receiver:
        env = {name: text.format(receiver.url) for name, text in env.items()}
        assert serve("serve", env={**PATIENT, **env}).stop() == 0
    assert sorted({request.path for request in receiver.requests}) == paths


@pytest.mark.parametrize(
    ("name", "text", "status", "words"),
    [
        ("EXPORTER_OTLP_ENDPOINT", "127.0.0.1", 2, "must start with http://"),
        ("EXPORTER_OTLP_PROTOCOL", "grpc", 2, "set it to http/protobuf"),
        ("EXPORTER_OTLP_HEADERS", "Bearer secret", 2, "name=value"),
        ("EXPORTER_OTLP_HEADERS", "a=secret%0D%0Ab: c", 2, "line break"),
        ("EXPORTER_OTLP_HEADERS", "a b=secret", 2, "name"),
        ("EXPORTER_OTLP_HEADERS", "Content-Length=1", 2, "leave them out"),
        ("EXPORTER_OTLP_TRACES_HEADERS", "a=secret%2", 2, "%25"),
        ("RESOURCE_ATTRIBUTES", ",".join(f"k{n}=1" for n in range(65)), 2, "more than 64"),
        ("EXPORTER_OTLP_TIMEOUT", "10s", 0, "not a number from 1 to"),
        ("BSP_MAX_QUEUE_SIZE", "nan", 0, "not a number"),
        ("EXPORTER_OTLP_COMPRESSION", "gzip", 0, "does not compress"),
    ],
    ids=lambda part: str(part)[:28],
)
def test_a_bad_variable_is_named(name, text, status, words):
    with Receiver() as receiver:
        result = inferspy("serve", "--check", env={ENDPOINT: receiver.url, f"OTEL_{name}": text})
    assert (result.returncode, receiver.requests) == (status, [])
    assert result.stderr.count(f"OTEL_{name}") == 1
    assert words in result.stderr
    assert "secret" not in result.stderr


def test_tls_checks_the_receiver_and_can_show_a_certificate(serve, tmp_path):
    certificate, key = str(tmp_path / "certificate.pem"), str(tmp_path / "key.pem")
    execute(
        *[need_program("openssl"), "req", "-x509", "-nodes", "-subj", "/CN=test", "-newkey", "ec"],
        *["-pkeyopt", "ec_paramgen_curve:P-256", "-addext", "subjectAltName=IP:127.0.0.1"],
        *["-out", certificate, "-keyout", key],
        check=True,
    )
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    tls.load_cert_chain(certificate, key)
    tls.verify_mode = ssl.CERT_REQUIRED
    with Receiver(tls=tls) as receiver:
        env = {**PATIENT, ENDPOINT: receiver.url, "OTEL_EXPORTER_OTLP_CLIENT_KEY": key}
        env["OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE"] = certificate
        doubting = serve("serve", env=env)
        assert (doubting.stop(), receiver.requests) == (0, [])
        assert "certificate" in doubting.stderr
        assert (
            serve("serve", env={**env, "OTEL_EXPORTER_OTLP_CERTIFICATE": certificate}).stop() == 0
        )
    assert [value(point) for point in receiver.requests[0].points("inferspy.build.info")] == [1]
