"""The page in a real Chromium, without a GPU: opening, zooming, and how soon an inference shows."""

import json
import os
import re
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

from common import INFERSPY, ROOT, WORKLOADS, Bench, Row, output_of, spread, words
from live import served

SECONDS, INFERENCES = 600, 1_000_000
ZOOM_STEPS = 20
LIVE_S = 8
WINDOW_START_S = 1.5  # a new profile's window keeps both cores busy at first


@contextmanager
def visited(browser: Browser, url: str, pause_s: float = WINDOW_START_S) -> Iterator[Page]:
    """In a profile of its own, so that nothing is cached."""
    with browser.new_context(viewport={"width": 1360, "height": 1000}) as context:
        context.add_init_script(path=WORKLOADS / "page_probe.cjs")
        page = context.new_page()
        time.sleep(pause_s)
        page.goto(url)
        yield page


@contextmanager
def viewed(recording: Path) -> Iterator[str]:
    command = words(INFERSPY, "view", recording, "--listen", "127.0.0.1:0")
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        try:
            yield next(filter(None, map(re.compile(r"http://\S+").search, process.stderr)))[0]
        finally:
            process.terminate()


def open_ms(page: Page) -> float:
    return float(page.evaluate("count => probe.shown(count)", INFERENCES))


def opening(bench: Bench, browser: Browser, how: str, url: str) -> Row:
    times_ms, hurried_ms = [], []
    for _ in range(bench.rounds):
        with visited(browser, url) as page:
            times_ms.append(open_ms(page))
        with visited(browser, url, pause_s=0) as page:
            hurried_ms.append(open_ms(page))
    return Row(
        f"opening ten minutes, {how}",
        f"{spread(times_ms)} ms",
        "under 1000 ms",
        statistics.median(times_ms) < 1000,
        f"100 Hz, {INFERENCES:,} inferences, until all are drawn; "
        f"{spread(hurried_ms)} ms in a window that is still starting",
    )


def zooming(bench: Bench, browser: Browser, url: str) -> Row:
    rounds = []
    for _ in range(bench.rounds):
        with visited(browser, url) as page:
            open_ms(page)
            keys = "+" * ZOOM_STEPS + "-" * ZOOM_STEPS
            rounds.append([page.evaluate("key => probe.press(key)", key) for key in keys])
    slowest_ms = [max(steps) for steps in rounds]
    typical_ms = statistics.median(step for steps in rounds for step in steps)
    return Row(
        "the slowest zoom step",
        f"{spread(slowest_ms)} ms",
        "under 100 ms",
        statistics.median(slowest_ms) < 100,
        f"from ten minutes to one inference and back; the median step takes {typical_ms:.0f} ms",
    )


def live_delays_ms(bench: Bench, browser: Browser) -> list[float]:
    """The program is younger than the page's window, so the nth to end is the nth in view."""
    with (
        served(bench) as server,
        visited(browser, f"http://127.0.0.1:{server.port}/?token={server.token}") as page,
    ):
        page.evaluate("probe.shown(1)")
        time.sleep(1)  # the collector flushes faster once it has seen the page
        start = time.time()
        time.sleep(LIVE_S)
        frames = page.evaluate("probe.frames")
        with server.get("records") as answer:
            runs = [json.loads(line) for line in answer if b'"name":"inference"' in line]
    ends = sorted(
        datetime.fromisoformat(run["wall_time"]).timestamp() * 1e3 + run["duration_ns"] / 1e6
        for run in runs
    )
    return [
        next(frame["wallMs"] for frame in frames if frame["count"] > index) - end
        for index, end in enumerate(ends[: frames[-1]["count"]])
        if end > start * 1e3
    ]


def showing(bench: Bench, browser: Browser) -> Row:
    delays_ms = [delay for _ in range(bench.rounds) for delay in live_delays_ms(bench, browser)]
    late = sum(delay >= 250 for delay in delays_ms)
    return Row(
        "an inference's end to the screen",
        f"{spread(delays_ms)} ms",
        "under 250 ms",
        not late,
        f"{late} of {len(delays_ms)} inferences took longer",
    )


def measure(bench: Bench) -> Iterator[Row]:
    recording, saved = bench.folder / "long.ispy", bench.folder / "long.html"
    output_of(ROOT / "build" / "made_up_recording", recording, SECONDS, INFERENCES)
    output_of(INFERSPY, "report", recording, "--html", saved)
    program = shutil.which(os.environ.get("CHROMIUM") or "chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=["--disable-gpu"]) as browser,
    ):
        with viewed(recording) as url:
            yield opening(bench, browser, "through view", url)
            yield opening(bench, browser, "as one HTML file", saved.as_uri())
            yield zooming(bench, browser, url)
        yield showing(bench, browser)
