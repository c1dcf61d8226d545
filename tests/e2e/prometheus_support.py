"""Reads /metrics, and runs Debian's Prometheus."""

import contextlib
import json
import re
import subprocess
import urllib.error
import urllib.parse
import urllib.request

from harness import DEPS, PATIENCE_S, execute, launch, need_path, wait_until

PROGRAMS = DEPS / "prometheus" / "usr" / "bin"
WITHOUT_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(url, **headers):
    """The status and the text."""
    request = urllib.request.Request(url, headers=headers)
    try:
        with WITHOUT_PROXY.open(request, timeout=PATIENCE_S) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as refusal:
        with refusal:
            return refusal.code, refusal.read().decode()


def total(page, name):
    """The sum of a metric's series in the text of a scrape; None if it has none."""
    values = re.findall(rf"^inferspy_{name}(?:{{.*}})? (\S+)$", page, re.MULTILINE)
    return sum(map(float, values)) if values else None


def promtool(*words, **options):
    return execute(need_path(PROGRAMS / "promtool"), *words, check=True, **options)


class Prometheus:
    def __init__(self, log):
        listening = r'msg="Listening on" address=(\S+)'
        found = wait_until(lambda: re.search(listening, log.read_text()), "Prometheus's address")
        self.origin = f"http://{found[1]}"
        wait_until(lambda: fetch(f"{self.origin}/-/ready")[0] == 200, "Prometheus")

    def api(self, path, **query):
        status, text = fetch(f"{self.origin}/api/v1/{path}?{urllib.parse.urlencode(query)}")
        assert status == 200, f"{query}: {text}"
        return json.loads(text)["data"]

    def query(self, expression):
        """The labels and the value of each series."""
        result = self.api("query", query=expression)["result"]
        return [(series["metric"], float(series["value"][1])) for series in result]

    def by(self, label, expression):
        return {labels[label]: value for labels, value in self.query(expression)}


@contextlib.contextmanager
def scraping(folder, addresses, rules):
    """A Prometheus that scrapes each address, under its key as the label `agent`."""
    targets = [{"targets": [at], "labels": {"agent": name}} for name, at in addresses.items()]
    settings = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(rules)],
        "scrape_configs": [{"job_name": "inferspy", "static_configs": targets}],
    }
    (folder / "prometheus.yml").write_text(json.dumps(settings))
    with (folder / "prometheus.log").open("w") as log:
        process = launch(
            need_path(PROGRAMS / "prometheus"),
            f"--config.file={folder / 'prometheus.yml'}",
            f"--storage.tsdb.path={folder / 'data'}",
            "--web.listen-address=127.0.0.1:0",
            "--scrape.discovery-reload-interval=1s",
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
    try:
        yield Prometheus(folder / "prometheus.log")
    finally:
        process.kill()
        process.wait()
