"""Operators and stacks on the page: it must agree with `report` and `export`, and be usable.

web/test/profile_writer.js describes the made-up recording.
"""

import json
import re
from collections import Counter

import pytest
from playwright.sync_api import expect
from pytest import approx

from browser_support import Profiling
from harness import (
    NEW_ORT,
    PATIENCE_S,
    ROOT,
    execute,
    inferspy,
    need_program,
    read_report,
    wait_until,
)
from probe_support import PYTHON_PUPPET, Puppet

MARKUP = "<img src=x onerror=alert(1)>&amp;"
DESCRIBE = ROOT / "web" / "test" / "describe_profile.js"


def on_the_page(path, filters):
    result = execute(need_program("node"), DESCRIBE, path, json.dumps(filters), check=True)
    return json.loads(result.stdout)


def flags_of(wanted):
    return [f"--{value}" if key == "place" else f"--{key}={value}" for key, value in wanted.items()]


def check_stacks(path, filters):
    for wanted, page in zip(filters, on_the_page(path, filters), strict=True):
        flags = flags_of({"frames": "native", **wanted})
        folded, drawn = Counter(), Counter()
        for line in inferspy(
            "export", path, "--format=folded", *flags, check=True
        ).stdout.splitlines():
            stack, count = line.rsplit(" ", 1)
            folded[stack] += int(count)
        for stack, count in page["stacks"]:
            drawn[stack] += count
        assert folded and drawn == folded, wanted


def check_operators(path, name, wanted):
    (page,) = on_the_page(path, [wanted])
    ranking = page["models"][name]
    (model,) = [m for m in read_report(path, *flags_of(wanted))["models"] if m["model"] == name]
    assert ranking["runs"] == model["profile"]["inferences"] > 0
    for ours, theirs in [("types", "operators"), ("nodes", "nodes")]:
        assert {
            (o["name"], o["type"], o["provider"]): (o["calls"], o["ms"]) for o in ranking[ours]
        } == {
            (o.get("node", ""), o["type"], o["provider"]): (
                o["calls"],
                approx(o["self_ms"], abs=1e-3),
            )
            for o in model[theirs]
        }
    return page


@pytest.fixture(scope="module")
def made_up(tmp_path_factory):
    path = tmp_path_factory.mktemp("profiles") / "made-up.ispy"
    execute(need_program("node"), DESCRIBE, path, check=True)
    inferspy("report", path, "--html", path.with_suffix(".html"), check=True)
    return path


@pytest.fixture
def ui(visit, made_up):
    return Profiling(visit(made_up.with_suffix(".html").as_uri()))


def rows_of(within, title):
    """The rows of the table whose first column has that title."""
    header = within.page.get_by_role("columnheader", name=title, exact=True)
    return within.get_by_role("table").filter(has=header).locator("tbody tr")


def test_the_page_agrees_with_the_folded_export_and_the_report(made_up):
    places = [{}, {"place": "inside"}, {"place": "outside"}]
    narrower = [{}, {"frames": "python"}, {"session": "a.onnx"}, {"from": 0.15, "to": 0.35}]
    check_stacks(made_up, [*(a | b for a in places for b in narrower), {"from": 0.8}])
    for wanted in [{}, {"from": 0.15}, {"to": 0.15}]:
        check_operators(made_up, "a.onnx", wanted)


def test_operators_are_ranked_and_lie_under_their_inference(ui):
    card = ui.model("a.onnx")
    expect(rows_of(card, "Type").first).to_have_text("QNN_1QNN2120 ms60.0%")
    expect(rows_of(card, "Node").filter(has_text=MARKUP)).to_have_text(f"{MARKUP}CPU240.0 ms20.0%")
    expect(card).to_contain_text("2 nodes ran on the CPU and not on QNN, taking 40.0%")
    expect(ui.model("b.onnx").get_by_role("region", name="Operators")).to_have_count(0)

    lane = "Operators of a.onnx"
    expect(ui.track(lane).get_by_role("img")).to_have_accessible_name("8 operators in view")
    x, y = ui.point(lane, 0.37)
    ui.page.mouse.move(x, y - 10)
    expect(ui.page.get_by_role("tooltip")).to_have_text("QNN_1 · 60.0 msQNN · part")
    ui.page.mouse.dblclick(x, y - 10)
    expect(rows_of(ui.details, "Node").first).to_have_text("partQNN60.0 ms")
    expect(ui.details).to_contain_text("4 operators took 100 ms")
    expect(ui.page.get_by_test_id("stack-scope")).to_have_text("14 samples during this inference")
    expect(ui.page.locator("img")).to_have_count(0)


def test_the_flame_graph_is_filtered_searched_and_walked(ui):
    panel = ui.page.get_by_role("region", name="Stacks")
    frames, caption = panel.get_by_role("treeitem"), panel.get_by_test_id("frame")
    expect(panel.get_by_test_id("stack-scope")).to_have_text("98 samples in view")
    expect(frames.filter(has_text=MARKUP)).to_have_text(MARKUP)

    ui.button("Inside inferences").click()
    expect(frames).to_have_text(["All", "main", "run", "conv", "gemm", "worker", "spin"])
    expect(rows_of(panel, "Hottest functions").first).to_have_text("gemmlib.so200 ms55.6%55.6%")
    whole, gemm = (frames.nth(i).bounding_box()["width"] for i in (0, 4))
    assert gemm / whole == approx(20 / 36, abs=0.01)
    panel.get_by_role("searchbox").fill("CONV")
    expect(panel).to_contain_text("27.8% matches")

    view = ui.view()
    panel.get_by_role("tree").focus()
    for key in ["ArrowDown", "ArrowDown", "ArrowDown", "ArrowLeft", "Enter"]:
        ui.page.keyboard.press(key)
    expect(frames).to_have_text(["All", "main", "run", "conv"])
    expect(caption).to_have_text("27.8% · 100 ms · 10 samples · self 100 ms · conv · lib.so")
    ui.page.keyboard.press("Escape")
    expect(frames).to_have_count(7)
    assert ui.view() == view
    frames.filter(has_text="worker").click()
    expect(frames).to_have_text(["All", "worker", "spin"])
    frames.first.click()

    panel.get_by_label("Session").select_option("3")
    expect(frames).to_have_text(["All", "main", "run", "conv", "worker", "spin"])
    ui.button("Python").click()
    expect(frames).to_have_text(["All", "py_main", "py_infer"])
    ui.page.evaluate("scrollTo(0, 0)")
    ui.drag(ui.point("a.onnx", 0.22), ui.point("a.onnx", 0.28))
    expect(panel.get_by_test_id("stack-scope")).to_have_text("0 samples in the selection")
    ui.button("Outside").click()
    expect(frames).to_have_text(["All", "py_logger", "py_main", "py_prepare"])


def test_a_live_run_shows_its_operators_and_samples_stacks_at_a_press(
    visit, serve, models, tmp_path
):
    path = tmp_path / "live.ispy"
    server = serve(
        "run", "--serve", "--operators=3", "-o", path, "--", NEW_ORT.python, PYTHON_PUPPET
    )
    program, ui = Puppet(server.process), Profiling(visit(server.url))
    ui.button("All").click()
    program.do(f"create {models / 'dense.onnx'}", "run 4")
    expect(ui.model("dense.onnx")).to_contain_text(re.compile(r"in 3 profiled runs: CPU 100%"))

    panel = ui.page.get_by_role("region", name="Stacks")
    panel.get_by_label("Time to sample").select_option("120")
    with ui.page.expect_response(lambda response: response.url.endswith("/stacks")) as asked:
        ui.button("Sample stacks").click()
    if asked.value.status == 422:
        expect(panel.get_by_role("alert")).to_be_visible()
        pytest.skip(f"stacks cannot be sampled here: {asked.value.json()['error']}")
    expect(panel.get_by_test_id("sampling")).to_have_text(re.compile(r"Sampling, \d+ s left"))
    expect(ui.button("Sample stacks")).to_be_disabled()

    def is_drawn():
        program.do("run 500")
        return panel.get_by_role("tree").is_visible()

    wait_until(is_drawn, "a sample")
    ui.button("Inside inferences").click()
    wait_until(is_drawn, "a sample inside an inference")
    server.process.stdin.close()
    server.process.wait(PATIENCE_S)

    page = check_operators(path, "dense.onnx", {})
    assert [ranking["runs"] for ranking in page["inferences"][:4]] == [1, 1, 1, 0]
    ours = sum(ranking["ms"] for ranking in page["inferences"])
    assert ours == approx(page["models"]["dense.onnx"]["ms"])
    everything, inside, outside = (
        sum(count for _, count in one["stacks"])
        for one in on_the_page(path, [{}, {"place": "inside"}, {"place": "outside"}])
    )
    assert inside + outside == everything > 0
