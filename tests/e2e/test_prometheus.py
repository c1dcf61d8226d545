"""/metrics, with Debian's Prometheus scraping three agents, and the dashboard and alert rules."""

import contextlib
import json
import math
import re
import shutil
import socket
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from harness import HOSTS, INFERSPY, NEW_ORT, ROOT, compile_program, inferspy, launch, wait_until
from prometheus_support import fetch, promtool, scraping, total
from server_support import ANY_PORT, serving
from vendor import standin_flags

DASHBOARD = ROOT / "packaging" / "grafana" / "dashboard.json"
ALERTS = ROOT / "packaging" / "prometheus" / "alerts.yml"
ODD_NAME = 'a"b}\n# é.onnx'
NO_TOKEN = {"Authorization": None}
# These need counters that a kernel may lack.
OPTIONAL = re.compile("cpu_wait|process_io|inference_cpu")


def own_url(server):
    return re.search(r"Metrics: (\S+)", server.stderr)[1]


def order(host, count):
    """Has the program run, and gives its own counts of successes and failures."""
    print(count, file=host.stdin, flush=True)
    return tuple(map(int, host.stdout.readline().split()))


@pytest.fixture(scope="module")
def fleet(models, tmp_path_factory):
    """Three agents, each with a program that runs before Prometheus first scrapes it and after."""
    folder = tmp_path_factory.mktemp("fleet")
    compile_program(
        folder / "libnvidia-ml.so.1", *standin_flags("nvml.c", "nvml"), "-shared", "-fPIC"
    )
    shutil.copy(models / "dense.onnx", folder / ODD_NAME)
    config = folder / "monitoring.yaml"
    settings = {
        "gpu": {"backend": "none"},
        "hook_socket": str(folder / "hook"),
        "exporters": {"prometheus": {"listen": "127.0.0.1:0"}},
    }
    config.write_text(json.dumps({"monitoring": settings}))
    program = [NEW_ORT.python, HOSTS / "counting_host.py"]
    with contextlib.ExitStack() as stack:

        def run(name, *options, model=models / "dense.onnx", env=None):
            words = ["run", "--serve", "--stay", *ANY_PORT, "-o", folder / f"{name}.ispy", *options]
            return stack.enter_context(serving(INFERSPY, *words, "--", *program, model, env=env))

        agents = {
            "gpu": run("gpu", "--gpu", "nvml", env={"LD_LIBRARY_PATH": str(folder)}),
            "odd": run("odd", "--metrics-listen", "127.0.0.1:0", model=folder / ODD_NAME),
            "service": stack.enter_context(
                serving(INFERSPY, "serve", *ANY_PORT, "--config", config)
            ),
        }
        hosts = {name: agent.process for name, agent in agents.items()}
        printed = inferspy("serve", "--config", config, "--print-env", check=True).stdout
        hooked = dict(line.split("=", 1) for line in printed.splitlines())
        service = launch(*program, models / "dense.onnx", env=hooked)
        hosts["service"] = stack.enter_context(service)
        stack.callback(service.kill)
        urls = {name: own_url(agents[name]) for name in ["odd", "service"]}
        urls["gpu"] = f"{agents['gpu'].origin}/metrics"
        addresses = {name: urlsplit(url).netloc for name, url in urls.items()}
        prometheus = stack.enter_context(scraping(folder, addresses, ALERTS))
        wait_until(lambda: total(fetch(urls["service"])[1], "sessions"), "the service's session")
        for host in hosts.values():
            order(host, 10)
        wait_until(lambda: len(prometheus.query("inferspy_inferences_total")) == 3, "three scrapes")
        counts = {name: order(hosts[name], 300 * n) for n, name in enumerate(hosts, 1)}
        yield SimpleNamespace(agents=agents, urls=urls, prometheus=prometheus, counts=counts)


def test_prometheus_counts_what_each_program_counts(fleet):
    def wait_for(expression, count):
        expected = {name: count(*own) for name, own in fleet.counts.items()}
        wait_until(lambda: fleet.prometheus.by("agent", expression) == expected, expression)

    assert fleet.counts["gpu"] == (279, 31)
    wait_for("inferspy_inferences_total", lambda succeeded, failed: succeeded + failed)
    wait_for("inferspy_inference_failures_total", lambda succeeded, failed: failed)
    wait_for("inferspy_inference_duration_seconds_count", lambda succeeded, failed: succeeded)
    found = fleet.prometheus.query("last_over_time(inferspy_inferences_total[10m])")
    assert {labels["provider"] for labels, _ in found} == {"CPUExecutionProvider"}
    assert {labels["model"] for labels, _ in found} == {"dense.onnx", ODD_NAME}


def test_promtool_finds_nothing_wrong_with_a_scrape(fleet):
    for url in fleet.urls.values():
        status, page = fetch(url)
        assert status == 200
        assert not promtool("check", "metrics", input=page).stderr


def test_figures_are_in_base_units(fleet):
    def scrape():
        page = fetch(fleet.urls["gpu"])[1]
        return total(page, "device_temperature_celsius") and page

    page = wait_until(scrape, "the device")
    assert re.search(r'^inferspy_device_temperature_celsius{.*kind="gpu".*} 61$', page, re.M)
    watts = re.findall(r"^inferspy_device_power_watts{.*} (\S+)$", page, re.M)
    assert watts and all(30 < float(each) < 300 for each in watts)
    assert 20e6 < total(page, "process_resident_memory_bytes") < 2e9
    assert 1e6 < total(page, "agent_resident_memory_bytes") < 2e9
    assert 0.01 < total(page, "process_cpu_seconds_total") < 1000
    assert total(page, "sessions") == total(page, "session_creations_total") == 1


def test_each_query_of_the_dashboard_has_data(fleet):
    dashboard = json.loads(DASHBOARD.read_text())

    def filled(query):
        # Grafana gives ".*" for All. The interval covers the whole test, however slow.
        return re.sub(r"\$\w+", ".*", query.replace("$__rate_interval", "30m"))

    queries = [each["expr"] for panel in dashboard["panels"] for each in panel.get("targets", [])]
    assert len(queries) > 20
    for query in queries:

        def has_data(query=query):
            values = [value for _, value in fleet.prometheus.query(filled(query))]
            return any(map(math.isfinite, values)) or OPTIONAL.search(query)

        wait_until(has_data, query)
    for variable in dashboard["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        assert fleet.prometheus.api(f"label/{label}/values", **{"match[]": filled(series)})


def test_the_alert_rules_evaluate_on_real_series(fleet):
    def evaluated():
        rules = [
            rule for group in fleet.prometheus.api("rules")["groups"] for rule in group["rules"]
        ]
        assert not [rule for rule in rules if rule["health"] == "err"]
        return all(rule["health"] == "ok" for rule in rules) and rules

    states = {rule["name"]: rule["state"] for rule in wait_until(evaluated, "the rules")}
    assert states["TargetGone"] == "inactive"
    # One run in ten fails.
    wait_until(lambda: fleet.prometheus.query('ALERTS{alertname="InferencesFailing"}'), "an alert")


def test_each_alert_fires_when_it_should_and_only_then():
    cases = ROOT / "tests" / "fixtures" / "prometheus" / "alerts_test.yml"
    promtool("check", "rules", ALERTS)
    promtool("test", "rules", cases)
    tested = re.findall(r"alertname: (\w+)", cases.read_text())
    assert tested == re.findall(r"- alert: (\w+)", ALERTS.read_text())


def test_the_docs_name_every_metric_and_nothing_names_another():
    kinds = (ROOT / "src" / "analysis" / "total_kinds.c").read_text()
    names = set(re.findall(r'"inferspy_(\w+)"', kinds))
    used = re.findall(r"inferspy_(\w+)", DASHBOARD.read_text() + ALERTS.read_text())
    assert {re.sub("_(bucket|count)$", "", name) for name in used} <= names
    assert names <= set(re.findall(r"`(\w+)`", (ROOT / "docs" / "prometheus.md").read_text()))


def test_its_own_listener_has_nothing_else(fleet):
    origin, token = fleet.urls["odd"].removesuffix("/metrics"), fleet.agents["odd"].token
    for path in ["/", "/api/v1/status", "/api/v1/report"]:
        assert fetch(origin + path, Authorization=f"Bearer {token}")[0] == 404
    assert fetch(fleet.urls["odd"], Host="elsewhere.example")[0] == 403


def test_beyond_loopback_only_its_own_listener_needs_no_token():
    words = ["serve", "--listen", "0.0.0.0:0", "--metrics-listen", "0.0.0.0:0"]
    with serving(INFERSPY, *words) as server:
        assert server.get("/metrics", NO_TOKEN).status == 401
        answer = server.get("/metrics")
        assert answer.headers["Content-Type"] == "text/plain; version=0.0.4; charset=utf-8"
        assert total(answer.text, "agent_recording") == 0
        assert total(answer.text, "inferences_total") is None
        own = own_url(server).replace("0.0.0.0", "127.0.0.1")
        assert fetch(own, Host="node.example:7478")[0] == 200


def test_counters_go_on_from_one_recording_to_the_next(serve, start):
    server = serve("serve")

    def scrape(name):
        return total(server.get("/metrics", NO_TOKEN).text, name)

    for count in [1, 2]:
        sleeper = start("sleep", "600")
        assert server.post("/api/v1/start", {"target": str(sleeper.pid)}).status == 200
        wait_until(lambda: scrape("process_resident_memory_bytes"), "its memory")
        # A look by somebody else takes no peak away.
        assert server.get("/metrics?reader=other").status == 200
        sleeper.kill()
        sleeper.wait()
        server.wait_for_state("stopped")
        assert scrape("processes") == 0
        assert scrape("process_resident_memory_peak_bytes") is None
        assert total(server.get("/metrics?reader=other").text, "process_resident_memory_peak_bytes")
        line = f'inferspy_target_exits_total{{target="sleep"}} {count}\n'
        assert line in server.get("/metrics").text


def test_it_can_be_turned_off(serve, tmp_path):
    config = tmp_path / "off.yaml"
    config.write_text("monitoring:\n  exporters: {prometheus: {enabled: false}}\n")
    assert serve("serve", "--config", config).get("/metrics").status == 404


def test_a_bad_address_is_named(tmp_path):
    config = tmp_path / "bad.yaml"
    config.write_text("monitoring:\n  exporters:\n    prometheus:\n      listen: 'a:b:c'\n")
    checked = inferspy("serve", "--check", "--config", config)
    assert checked.returncode == 2 and "bad.yaml:4:" in checked.stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = inferspy("serve", *ANY_PORT, "--metrics-listen", port)
    assert result.returncode == 1 and f"Prometheus on port {port}" in result.stderr
