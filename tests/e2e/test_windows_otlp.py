"""OTLP through WinHTTP, under Wine."""

import wine
from host_support import build_windows_host
from otlp_support import METRICS, PATIENT, TRACES, Receiver, Reply, write_config


def test_metrics_and_spans_arrive_after_the_wait_that_was_asked_for(
    models, record_windows, tmp_path, tmp_path_factory
):
    host = build_windows_host("c", wine.NEW_ORT, tmp_path_factory.getbasetemp())
    env = {**PATIENT, "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "1", "OTEL_SERVICE_NAME": "größe"}
    with Receiver({TRACES: [Reply(503, {"Retry-After": "2"})]}) as receiver:
        keys = {"headers": {"x-key": "abc"}, "slow_inference_ms": 0}
        config = write_config(tmp_path, endpoint=receiver.url, **keys)
        arguments = [models / "dense.onnx", "file", "sync"]
        options = ["--config", wine.windows_path(config)]
        recording = record_windows(*host, *arguments, options=options, env=env)
    assert recording.status == 7, recording.stderr
    first, retry, *_ = receiver.at(TRACES)
    assert retry.body == first.body
    assert retry.time - first.time >= 2
    assert len({span.span_id for span in receiver.spans}) == 5
    last = receiver.at(METRICS)[-1]
    assert (last.headers["X-Key"], last.headers["Content-Type"]) == (
        "abc",
        "application/x-protobuf",
    )
    assert (last.resource["os.type"], last.resource["service.name"]) == ("windows", "größe")
    assert [point.count for point in last.points("inferspy.inference.duration")] == [4]
