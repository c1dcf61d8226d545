"""The profiling page in Chromium, while real programs run."""

# ruff: noqa: F811

import re

from playwright.sync_api import expect

from browser_support import Profiling, figure
from harness import INFERSPY, NEW_ORT, read_report, wait_until
from probe_support import PYTHON_PUPPET, Puppet, only_child, wait_until_armed
from server_support import ANY_PORT, serving
from test_attach import island  # noqa: F401


def expect_inferences(ui, count):
    expect(figure(ui.model("dense.onnx"), "Inferences")).to_have_text(str(count))


def test_a_run_is_followed_paused_caught_up_with_and_saved(visit, serve, models):
    server = serve("run", "--serve", "--stay", "--", NEW_ORT.python, PYTHON_PUPPET)
    program, ui = Puppet(server.process), Profiling(visit(server.url))
    expect(ui.state).to_have_text("Recording")
    expect(ui.track("Sessions")).to_contain_text("No ONNX Runtime session has been seen yet")
    expect(ui.button("Stop")).to_have_count(0)

    program.do(f"create {models / 'dense.onnx'}", "run 3")
    expect_inferences(ui, 3)
    ui.button("All").click()
    lane = ui.track("dense.onnx").get_by_role("img")
    expect(lane).to_have_accessible_name("3 inferences in view")

    ui.button("Pause").click()
    paused = ui.view()
    program.do("run 4")
    expect_inferences(ui, 7)
    assert ui.view() == paused
    expect(lane).to_have_accessible_name("3 inferences in view")
    ui.button("Go live").click()
    wait_until(lambda: ui.view()[1] > paused[1], "the view to move on")

    # Going offline refuses new requests, and stop() ends the one that is open.
    ui.page.context.set_offline(True)
    ui.page.evaluate("stop()")
    expect(ui.state).to_have_text("Reconnecting")
    program.do("run 5")
    expect_inferences(ui, 7)
    ui.page.context.set_offline(False)
    expect(ui.state).to_have_text("Recording")
    expect_inferences(ui, 12)

    server.process.stdin.close()
    expect(ui.state).to_have_text("Stopped")
    expect(ui.button("Pause")).to_have_count(0)
    with ui.page.expect_download() as download:
        ui.page.get_by_role("link", name="Save").click()
    assert download.value.suggested_filename.endswith(".ispy")
    saved = read_report(download.value.path())
    assert (saved["complete"], saved["models"][0]["inferences"]) == (True, 12)


def test_brief_sessions_do_not_crowd_out_a_run_that_hangs(visit, serve, models):
    orders = [f"create {models / 'dense.onnx'}"] * 18 + [f"create {models / 'endless.onnx'}"]
    server = serve("run", "--serve", "--", NEW_ORT.python, PYTHON_PUPPET, *orders, "run 1")
    ui = Profiling(visit(server.url))
    ui.button("All").click()
    expect(figure(ui.model("endless.onnx"), "Running")).to_have_text("1")
    expect(ui.track("endless.onnx")).to_be_visible()
    expect(ui.track("dense.onnx")).to_have_count(15)
    ui.button("Show more").click()
    expect(ui.track("dense.onnx")).to_have_count(18)
    ui.page.keyboard.press("p")
    expect(ui.details).to_contain_text("It is still running")


def test_a_program_is_picked_from_the_list_or_named(visit, serve, start):
    program = Puppet(start(NEW_ORT.python, PYTHON_PUPPET))
    program.do("nap 0")
    ui = Profiling(visit(serve("serve").url))
    expect(ui.state).to_have_text("Idle")
    ui.page.get_by_role("button", name=re.compile(f"puppet.py.*pid {program.pid}$")).click()
    expect(ui.state).to_have_text("Recording")
    expect(ui.page.get_by_test_id("title")).to_contain_text(f"(pid {program.pid})")
    expect(ui.track("Memory").locator(".legend")).to_contain_text("MiB")
    ui.button("Stop").click()
    expect(ui.state).to_have_text("Stopped")
    expect(ui.button("Start")).to_be_focused()

    ui.page.keyboard.press("Enter")
    dialog = ui.page.get_by_role("dialog")
    target = dialog.get_by_role("textbox")
    target.press_sequentially("<b>no-0</b>")
    target.press("Enter")
    expect(dialog.get_by_role("alert")).to_contain_text("<b>no-0</b>")
    target.fill(str(program.pid))
    target.press("Enter")
    expect(dialog).to_have_count(0)
    expect(ui.state).to_have_text("Recording")

    program.process.stdin.close()
    expect(ui.state).to_have_text("Stopped")


def test_the_next_session_is_caught_from_its_creation(visit, island, start, ort_program, models):
    with serving(*island, INFERSPY, "serve", *ANY_PORT) as server:
        ui = Profiling(visit(server.url))
        ui.page.get_by_role("button", name="The next session").click()
        expect(ui.state).to_have_text("Waiting")
        program = Puppet(start(*island, ort_program))
        program.do(f"load {NEW_ORT.library}")
        wait_until_armed(only_child(program.pid))
        program.do(f"create {models / 'dense.onnx'}", "run 2")
        expect_inferences(ui, 2)
        ui.button("Stop").click()
        expect(ui.state).to_have_text("Stopped")
        ui.page.keyboard.press("n")
        expect(ui.heading).to_have_text("Session creation")
