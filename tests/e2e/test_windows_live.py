"""`run --serve` on Windows, under Wine."""

import base64
import re

import wine
from harness import PATIENCE_S, wait_until
from prometheus_support import fetch, total
from server_support import ANY_PORT, serving

WAITS_FOR_INPUT = "#include <stdio.h>\nint main(void) { getchar(); return 7; }\n"


def test_a_page_gets_the_whole_recording_and_the_status_is_the_programs(compile_windows, tmp_path):
    path = tmp_path / "saved.ispy"
    run = [wine.need_inferspy(), "run", "--serve", *ANY_PORT, "--metrics-listen", "0", "-o", path]
    with serving(*wine.command(*run, "--", compile_windows(WAITS_FOR_INPUT))) as server:
        with server.events("/api/v1/stream?format=chunks") as page:
            events = [page.until("chunk")]
            with server.events("/api/v1/stream") as script:
                sample = script.until("record", lambda event: event.json["record"] == "sample")
            assert sample.json["wall_time"].endswith("Z")
            assert server.get("/api/v1/report").json["recording"]["os"] == "windows"
            metrics = re.search(r"Metrics: (\S+)", server.stderr)[1]
            wait_until(lambda: total(fetch(metrics)[1], "process_resident_memory_bytes"), "memory")
            assert total(server.get("/metrics").text, "agent_resident_memory_bytes") > 1e6
            print(file=server.process.stdin, flush=True)
            events += page
        assert server.process.wait(PATIENCE_S) == 7
    assert events[-1].json["message"] == "The program exited with status 7."
    chunks = b"".join(base64.b64decode(event.data) for event in events[:-1])
    assert chunks == path.read_bytes()[12:]
