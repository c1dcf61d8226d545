"""The profiling page in Chromium, on recordings that have ended."""

import re

import pytest
from playwright.sync_api import expect

from browser_support import Profiling, figure
from harness import (
    HOSTS,
    INFERSPY,
    MADE_UP_RECORDING,
    NEW_ORT,
    execute,
    inferspy,
    need_path,
    read_report,
    record_to,
)
from server_support import ANY_PORT, serving

MARKUP = "<img src=x onerror=alert(1)>&amp;.onnx"

# The heights, from 0 at the top to 1, of the highest coloured pixel in each column of a canvas.
SKYLINE = """canvas => {
    const { width, height } = canvas;
    const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
    const isColoured = (at) => data[at + 3] > 24 && Math.abs(data[at + 1] - data[at + 2]) > 60;
    return Array.from({ length: width }, (_, x) => {
        let y = 0;
        while (y < height && !isColoured(4 * (y * width + x))) y++;
        return y / height;
    });
}"""


@pytest.fixture(scope="module")
def long_recording(tmp_path_factory):
    """Ten minutes with a GPU; bench/workloads/made_up_recording.c describes it."""
    path = tmp_path_factory.mktemp("dashboard") / "long.ispy"
    execute(need_path(MADE_UP_RECORDING), path, 600, 20_000, check=True)
    return path


@pytest.fixture(scope="module")
def viewer(long_recording):
    with serving(INFERSPY, "view", long_recording, *ANY_PORT) as server:
        yield server


@pytest.fixture
def ui(visit, viewer):
    return Profiling(visit(viewer.url))


@pytest.fixture(scope="module")
def real(models, tmp_path_factory):
    """Five runs of the real runtime, one of which fails, on a model whose name is markup."""
    folder = tmp_path_factory.mktemp("dashboard")
    (folder / MARKUP).write_bytes((models / "dense.onnx").read_bytes())
    command = [NEW_ORT.python, HOSTS / "host.py", folder / MARKUP, "file", "sync"]
    return record_to(folder / "real.ispy", *command, options=["--gpu", "none"])


def single_file(recording):
    page = recording.with_suffix(".html")
    inferspy("report", recording, "--html", page, "--force", check=True)
    return page.as_uri()


def milliseconds(locator):
    number, unit = locator.inner_text().split()
    return pytest.approx(float(number) * {"µs": 1e-3, "ms": 1, "s": 1e3}[unit], rel=0.02)


def width(view):
    return view[1] - view[0]


def test_ten_minutes_show_a_spike_of_one_sample_and_share_one_cursor(ui):
    assert ui.view() == pytest.approx([0, 600], abs=0.01)
    skyline = ui.track("Memory").locator("canvas").evaluate(SKYLINE)
    peaks = [x / len(skyline) for x, top in enumerate(skyline) if top < 0.5]
    assert peaks and peaks == pytest.approx([0.5] * len(peaks), abs=0.01)
    assert max(skyline[5:-5]) < 0.8, "the line has a hole"
    expect(ui.track("NPU")).to_contain_text("No NPU was found")

    for title in ["I/O", "Power", "CPU 7", "worker (4004)"]:
        expect(ui.track(title)).to_have_count(0)
    for name in ["I/O", "Power", "Cores", "Threads"]:
        ui.button(name).click()
    ui.page.mouse.move(*ui.point("GPU", 150))
    expect(ui.page.get_by_test_id("cursor-time")).to_have_text(re.compile(r"at 2:(29|30)"))
    for title, unit in [("Memory", "MiB"), ("I/O", "B/s"), ("Power", "W"), ("CPU 7", "%")]:
        expect(ui.track(title).locator(".legend .number").first).to_contain_text(unit)
    cursor = ui.page.locator(".cursor").bounding_box()
    for title in ["CPU", "encoder.onnx", "worker (4004)"]:
        x, y = ui.point(title, 150)
        assert cursor["x"] == pytest.approx(x, abs=2)
        assert cursor["y"] < y < cursor["y"] + cursor["height"]


def test_the_mouse_zooms_pans_and_selects(ui, long_recording):
    ui.page.mouse.move(*ui.point("CPU", 150))
    ui.page.mouse.wheel(0, -200)
    expect(ui.page.get_by_test_id("extent")).to_have_text("5 min of 10 min")
    assert ui.view() == pytest.approx([75, 375], abs=2)

    ui.page.keyboard.down("Shift")
    ui.drag(ui.point("CPU", 300), ui.point("CPU", 200))
    ui.page.keyboard.up("Shift")
    assert ui.view() == pytest.approx([175, 475], abs=3)

    ui.drag(ui.point("Memory", 400), ui.point("Memory", 250))
    expect(ui.heading).to_have_text("Selection")
    ui.button("Zoom to it").click()
    start, end = ui.view()
    margin = (end - start) / 22
    start, end = start + margin, end - margin
    assert [start, end] == pytest.approx([250, 400], abs=1)

    report = read_report(long_recording, "--from", f"{start:.9f}", "--to", f"{end:.9f}")
    count = sum(model["inferences"] for model in report["models"])
    expect(figure(ui.details, "Inferences")).to_have_text(f"{count:,}")
    expect(ui.details).to_contain_text("1.49 GiB")
    for model in report["models"]:
        card = ui.model(model["model"])
        expect(figure(card, "Inferences")).to_have_text(f"{model['inferences']:,}")
        assert model["latency_ms"]["p95"] == milliseconds(figure(card, "p95"))
        bars = card.locator(".histogram > div").evaluate_all("bars => bars.map(bar => bar.title)")
        runs = sum(int(title.split()[-2].replace(",", "")) for title in bars)
        assert runs == model["inferences"] - model["failed"]

    ui.page.mouse.dblclick(*ui.point("CPU", 300))
    expect(ui.heading).to_have_text("In view")
    assert width(ui.view()) == pytest.approx(600, abs=0.01)


def test_a_slowest_run_is_jumped_to_and_can_be_clicked(ui, long_recording):
    model = next(m for m in read_report(long_recording)["models"] if m["model"] == "ranker.onnx")
    slowest = model["slowest"][0]
    ui.model("ranker.onnx").get_by_role("button").first.click()
    expect(ui.heading).to_have_text("Inference")
    start, end = ui.view()
    assert start < slowest["at_s"] < end < start + 10 * slowest["latency_ms"] / 1e3

    ui.page.keyboard.press("Escape")
    expect(ui.heading).to_have_text("In view")
    ui.page.mouse.click(*ui.point("ranker.onnx", (start + end) / 2))
    expect(ui.heading).to_have_text("Inference")
    assert slowest["latency_ms"] == milliseconds(figure(ui.details, "Latency"))
    assert slowest["cpu_ms"] == milliseconds(figure(ui.details, "CPU time"))
    expect(ui.details.locator("code")).to_have_text(slowest["inputs"])
    expect(ui.details).to_contain_text(f"Caller worker ({slowest['tid']})")
    gpu = ui.details.get_by_role("row").filter(has_text="Program on Made-up GPU").first
    expect(gpu).to_contain_text(re.compile(r"[2-5]\d\.\d%"))


def test_the_keyboard_does_all_that_the_mouse_does(ui):
    def press(*keys):
        for key in keys:
            ui.page.keyboard.press(key)
        return ui.view()

    ui.view()
    assert press("+", "+") == pytest.approx([225, 375], abs=0.01)
    assert press("ArrowRight") == pytest.approx([255, 405], abs=0.01)
    assert press("-", "Home") == pytest.approx([0, 300], abs=0.01)
    assert press(".", "[", ".", ".", "]", "f") == pytest.approx([149.4, 162.6], abs=0.01)
    expect(figure(ui.details, "Length")).to_have_text("12.0 s")

    press("Escape", "0", "n")
    expect(ui.heading).to_have_text("Session creation")
    press("n")
    expect(ui.heading).to_have_text("Inference")
    assert width(press("f")) < 1
    press("p")
    expect(ui.heading).to_have_text("Session creation")

    press("?")
    expect(ui.page.get_by_role("dialog")).to_contain_text("Zoom out, zoom in")
    press("Escape")
    expect(ui.page.get_by_role("dialog")).to_have_count(0)
    ui.button("Threads").focus()
    press("Space", "Tab")
    expect(ui.track("worker (4000)")).to_be_visible()
    expect(ui.page.locator(".tracks")).to_be_focused()


def test_a_chat_response_is_a_span(ui):
    ui.page.mouse.click(*ui.point("Chat responses", 1))
    expect(ui.heading).to_have_text("Chat response")
    expect(figure(ui.details, "First token")).to_have_text("100 ms")
    expect(figure(ui.details, "Tokens")).to_have_text("12")


def test_the_single_file_shows_a_real_program_with_names_as_text(visit, real):
    ui = Profiling(visit(single_file(real.path), offline=True))
    expect(ui.state).to_have_text("Saved recording")
    expect(ui.track(MARKUP).get_by_role("img")).to_have_accessible_name("5 inferences in view")
    expect(figure(ui.model(MARKUP), "Failed")).to_have_text("1")
    for device in ["GPU", "NPU"]:
        expect(ui.track(device)).to_contain_text("--gpu none turned them off")
        expect(ui.track(device).locator("canvas")).to_have_count(0)
    expect(ui.button("Start")).to_have_count(0)

    for key in "nnnn":
        ui.page.keyboard.press(key)
    expect(ui.details.locator("code")).to_have_text("x[1,63]")
    expect(ui.details).to_contain_text("Failed: ")
    expect(ui.details).to_contain_text(MARKUP)
    expect(ui.page.locator("img")).to_have_count(0)

    with ui.page.expect_download() as download:
        ui.page.get_by_role("link", name="Save").click()
    assert read_report(download.value.path()) == real.report


def test_the_theme_follows_the_system_until_one_is_chosen(visit, viewer):
    page = visit(viewer.url, color_scheme="dark")
    dark, light = "rgb(13, 16, 23)", "rgb(244, 245, 248)"
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.get_by_role("button", name="Switch between light and dark").click()
    expect(page.locator("body")).to_have_css("background-color", light)
    page.reload()
    expect(page.get_by_test_id("state")).to_have_text("Saved recording")
    expect(page.locator("body")).to_have_css("background-color", light)


def test_a_recording_that_was_cut_short_says_so(visit, serve, long_recording, tmp_path):
    whole = long_recording.read_bytes()
    (tmp_path / "cut.ispy").write_bytes(whole[: len(whole) // 50])
    ui = Profiling(visit(serve("view", tmp_path / "cut.ispy").url))
    expect(ui.page.locator("main")).to_contain_text("cut short")
    assert 5 < width(ui.view()) < 20


def test_a_wrong_token_is_explained(visit, viewer):
    page = visit(f"{viewer.origin}/?token=wrong")
    expect(page.locator("body")).to_contain_text("token")
    expect(page.locator(".timeline:visible")).to_have_count(0)
