"""Trades that are posted to `serve`: the API, the file, /metrics and the page."""

import contextlib
import csv
import http.client
import io
import itertools
import json
import random
import resource
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from browser_support import figure
from harness import INFERSPY, inferspy, wait_until
from prometheus_support import promtool, total
from server_support import ANY_PORT, serving

TRADES = "/api/v1/trades"
ODD_NAME = '=<b>"a\\b", é</b>'


def post(server, *trades):
    answer = server.post(TRADES, trades[0] if len(trades) == 1 else {"trades": trades})
    assert answer.status == 200, answer.text
    return answer.json["added"], answer.json["duplicates"]


def refusal(answer, status):
    assert answer.status == status, answer.text
    return answer.json["error"]


def rows(server):
    return list(csv.DictReader(io.StringIO(server.get(f"{TRADES}.csv").text)))


def profits(server):
    return [float(row["pnl"]) for row in rows(server)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new" / "trades.jsonl"


@pytest.fixture
def start(serve, path):
    return lambda *words: serve("serve", "--trades-file", path, *words)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    path = tmp_path_factory.mktemp("trades") / "trades.jsonl"
    with serving(INFERSPY, "serve", *ANY_PORT, "--trades-file", path) as server:
        yield server


def test_the_figures_are_those_of_the_command_and_outlast_a_restart(start, tmp_path):
    chance = random.Random(1)
    trades = [
        {
            "strategy": chance.choice(["trend", "carry"]),
            "pnl": (gain := chance.gauss(0.1, 2)) * 100,
            "pnl_percent": gain,
            "exit_time": 1_700_000_000 + 3600 * hour,
        }
        for hour in chance.sample(range(5000), 1500)
    ]
    config = tmp_path / "monitoring.yaml"
    config.write_text("monitoring: {trades: {periods_per_year: 252, capital: 50000}}")
    server = start("--config", config)
    assert post(server, trades[0]) == (1, 0)
    assert post(server, *trades[1:]) == (1499, 0)
    score = server.get(TRADES).json
    assert score["curve"][-1]["pnl"] == pytest.approx(sum(trade["pnl"] for trade in trades))
    assert [trade["pnl"] for trade in score["latest"]] == [t["pnl"] for t in trades[:-21:-1]]
    carry = server.get(f"{TRADES}?strategy=carry").json
    assert carry["curve"][-1]["pnl"] == pytest.approx(score["strategies"]["carry"]["total_pnl"])
    assert {trade["strategy"] for trade in carry["latest"]} == {"carry"}

    (tmp_path / "saved.csv").write_bytes(server.get(f"{TRADES}.csv").body)
    flags = ["--json", "--periods-per-year", "252", "--capital", "50000"]
    scored = json.loads(inferspy("trades", tmp_path / "saved.csv", *flags, check=True).stdout)
    for key in ("trades", "total_pnl", "total_return_percent", "sharpe_ratio", "max_drawdown"):
        assert score["overall"][key] == pytest.approx(scored["overall"][key])
        assert score["strategies"]["trend"][key] == pytest.approx(
            scored["strategies"]["trend"][key]
        )

    assert server.stop() == 0
    again = start("--config", config)
    assert "Read 1500 trades from" in again.stderr
    assert again.get(TRADES).json == score
    assert profits(again) == [trade["pnl"] for trade in trades]


@pytest.mark.parametrize(
    ("trade", "cause"),
    [
        ({}, '"pnl" is missing'),
        ({"pnl": "1"}, "without quotes"),
        ({"pnl": 1e40}, "the profit must be"),
        ({"pnl": 1, "profit": 1}, 'no field "profit"'),
        ({"pnl": 1, "strategy": "x" * 256}, "at most 255 bytes"),
        ({"pnl": 1, "strategy": "a\nb"}, "no control characters"),
        ({"pnl": 1, "exit_time": "2023-02-29"}, "must be a time"),
        ({"pnl": 1, "exit_time": "03/04/2024"}, "must be a time"),
        ({"pnl": 1, "exit_time": 1_700_000_000_000}, "not milliseconds"),
        ({"pnl": 1, "exit_time": 20240105}, "must be a time"),
        ({"pnl": 1, "entry_time": "2024-01-02", "exit_time": "2024-01-01"}, "before the entry"),
        ({"pnl": 1, "entry_time": "9000-01-01"}, "in the future"),
        (7, "must be an object"),
    ],
)
def test_one_bad_trade_is_named_and_refuses_its_whole_request(shared, trade, cause):
    before = rows(shared)
    error = refusal(shared.post(TRADES, {"trades": [{"pnl": 1}, trade]}), 400)
    assert error.startswith("trade 2: ")
    assert cause in error
    assert rows(shared) == before


def test_limits_and_the_token(shared):
    before = rows(shared)
    assert "at most 10000" in refusal(shared.post(TRADES, {"trades": [{"pnl": 1}] * 10001}), 400)
    many = [{"pnl": 1, "strategy": f"s{number}"} for number in range(1001)]
    assert "1000 strategies" in refusal(shared.post(TRADES, {"trades": many}), 422)
    assert "twice" in refusal(shared.post(TRADES, b'{"pnl": 1, "pnl": 2}'), 400)
    without = {"Authorization": None}
    assert shared.post(TRADES, {"pnl": 1}, without).status == 401
    assert [shared.get(TRADES + end, without).status for end in ("", ".csv")] == [401, 401]
    assert rows(shared) == before


def test_times_are_read_in_each_spelling(shared):
    spellings = {
        "2024-02-29": "2024-02-29T00:00:00.000Z",
        "2024-12-31 23:59": "2024-12-31T23:59:00.000Z",
        "2024-01-01T01:30:05.123456+05:30": "2023-12-31T20:00:05.123Z",
        "1969-12-31T10:00:00-0800": "1969-12-31T18:00:00.000Z",
        1_700_000_000.5: "2023-11-14T22:13:20.500Z",
    }
    post(shared, *({"pnl": 1, "exit_time": time, "symbol": None} for time in spellings))
    assert [row["exit_time"] for row in rows(shared)[-5:]] == list(spellings.values())


def test_an_id_makes_a_retry_harmless(start):
    server, trade = start(), {"id": 7, "strategy": ODD_NAME, "pnl": 0.1 + 0.2}
    assert post(server, trade, trade, {**trade, "strategy": "other"}) == (2, 1)
    server.stop(signal.SIGKILL)
    server = start()
    assert post(server, {**trade, "id": "7"}) == (0, 1)
    changed = {"trades": [{"pnl": 5}, {**trade, "pnl": 1}]}
    assert 'a different trade with the id "7"' in refusal(server.post(TRADES, changed), 409)
    assert [row["strategy"] for row in rows(server)] == [f"'{ODD_NAME}", "other"]


def test_kill_9_amid_requests_loses_none_that_was_acknowledged(start):
    numbers, acknowledged = itertools.count(step=3), []

    def keep_posting(server):
        with contextlib.suppress(OSError, http.client.HTTPException, json.JSONDecodeError):
            for first in numbers:
                post(server, *({"pnl": first + i} for i in range(3)))
                acknowledged.append(first)

    for least in (15, 30, 45):
        server = start()
        with ThreadPoolExecutor(3) as pool:
            clients = [pool.submit(keep_posting, server) for _ in range(3)]
            try:
                wait_until(lambda least=least: len(acknowledged) >= least, "acknowledgements")
            finally:
                server.stop(signal.SIGKILL)
        for client in clients:
            client.result()
    kept = profits(start())
    assert set(acknowledged) <= set(kept[::3])
    assert kept == [first + i for first in kept[::3] for i in range(3)]
    assert len(set(kept)) == len(kept)


def test_a_torn_end_is_dropped_and_a_bad_line_is_named_and_kept(start, path):
    server = start()
    for pnl in (1, 2, 3, 4):
        post(server, {"pnl": pnl})
    server.stop()
    assert path.stat().st_mode & 0o777 == 0o600
    path.write_bytes(path.read_bytes().replace(b'"pnl":2', b'"pnl":?')[:-9] + bytes(500))
    server = start()
    assert f"Line 3 of {path} is left out" in server.stderr
    assert f"Line 5 of {path} was cut off" in server.get(TRADES).text
    post(server, {"pnl": 5})
    assert profits(server) == [1, 3, 5]
    server.stop()

    mended = path.read_bytes().replace(b'"pnl":?', b'"pnl":2')
    path.write_bytes(mended.replace(b"\n", b"\r\n").rstrip())  # as an editor may save it
    server = start()
    assert "left out" not in server.stderr
    post(server, {"pnl": 6})
    server.stop()
    assert profits(start()) == [1, 2, 3, 5, 6]


def test_a_write_that_fails_is_not_acknowledged_and_leaves_nothing(start, path):
    server, more = start(), [{"pnl": 2, "id": number} for number in range(50)]
    post(server, {"pnl": 1})
    before = path.read_bytes()
    _, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (len(before) + 100, hard))
    assert f"cannot write {path}" in refusal(server.post(TRADES, {"trades": more}), 507)
    assert (path.read_bytes(), profits(server)) == (before, [1])
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (hard, hard))
    assert post(server, *more) == (50, 0)

    moved = path.rename(path.with_name("moved"))
    assert "was removed" in refusal(server.post(TRADES, {"pnl": 3}), 507)
    server.stop()
    moved.rename(path)
    assert profits(start()) == [1] + [2] * 50


def test_the_default_file_comes_with_the_first_trade_and_has_one_writer(serve, tmp_path):
    env = {"INFERSPY_STATE_DIR": str(tmp_path)}
    first, path = serve("serve", env=env), tmp_path / "trades.jsonl"
    empty = first.get(TRADES).json
    assert (empty["overall"]["trades"], empty["strategies"], empty["latest"]) == (0, {}, [])
    assert post(first) == (0, 0)
    assert "inferspy_trades" not in first.get("/metrics").text
    assert not path.exists()
    post(first, {"pnl": 1})

    second = serve("serve", env=env)
    assert "No trades can be taken" in second.stderr
    assert "is in use" in refusal(second.post(TRADES, {"pnl": 2}), 503)
    named = inferspy("serve", *ANY_PORT, "--trades-file", path)
    assert (named.returncode, "is in use" in named.stderr) == (1, True)
    first.stop()
    post(second, {"pnl": 2})
    assert profits(second) == [1, 2]


def test_a_file_of_another_kind_is_left_alone(tmp_path):
    path = tmp_path / "mine.csv"
    path.write_text("strategy,pnl\na,1")
    result = inferspy("serve", *ANY_PORT, "--trades-file", path)
    assert (result.returncode, "was not written by" in result.stderr) == (1, True)
    assert path.read_text() == "strategy,pnl\na,1"


def test_metrics_have_bounded_labels_and_can_be_turned_off(start, serve, path, tmp_path):
    server = start()
    post(server, *({"strategy": ODD_NAME, "pnl": p, "pnl_percent": p} for p in (10, -5)))
    post(server, *({"strategy": f"{number}", "pnl": 1} for number in range(120)))
    page = server.get("/metrics").text
    promtool("check", "metrics", input=page)
    assert 'inferspy_strategy_pnl{strategy="=<b>\\"a\\\\b\\", é</b>"} 5\n' in page
    assert (total(page, "trades_closed_total"), total(page, "trades_pnl")) == (122, 125)
    assert page.count("\ninferspy_strategy_pnl{") == 100
    assert total(page, "trades_unlabelled_strategies") == 21
    assert total(page, "strategy_return_ratio") == pytest.approx(1.1 * 0.95 - 1)
    assert page.count("\ninferspy_strategy_profit_factor{") == 1  # the others have no loss
    server.stop()

    config = tmp_path / "monitoring.yaml"
    config.write_text("monitoring: {trades: {file: new/trades.jsonl, prometheus: false}}")
    quiet = serve("serve", "--config", config)
    assert len(rows(quiet)) == 122
    assert "inferspy_trades" not in quiet.get("/metrics").text


def test_the_page_follows_the_trades(start, visit):
    server = start()
    page = visit(server.url)
    page.get_by_role("tab", name="Trades").click()
    expect(page.get_by_role("heading", name="No trades yet")).to_be_visible()
    post(server, *({"strategy": "trend", "pnl": p * 100, "pnl_percent": p} for p in (20, -10, 5)))
    shown = page.get_by_role("region", name="Performance")
    expect(figure(shown, "Profit")).to_have_text("1,500.00")
    expect(figure(shown, "Return")).to_have_text("13.40%")
    expect(figure(shown, "Max drawdown")).to_have_text("-10.00%")
    expect(shown.get_by_role("img", name="Drawdown of the return over 3 trades")).to_be_visible()
    equity = shown.get_by_role("img", name="Equity")
    equity.hover(position={"x": equity.bounding_box()["width"] / 3, "y": 20})
    expect(shown).to_contain_text("2,000.00 after trade 1")

    post(server, {"strategy": ODD_NAME, "symbol": "<i>", "pnl": 2})
    strategies = page.get_by_role("region", name="Strategies")
    expect(strategies).to_contain_text("Ratios are per trade")
    strategies.get_by_role("button", name=ODD_NAME).click()
    expect(shown.get_by_role("heading", level=2)).to_have_text(ODD_NAME)
    why = server.get(TRADES).json["strategies"][ODD_NAME]["undefined"]["profit_factor"]
    expect(figure(shown, "Profit factor")).to_contain_text(why)
    expect(shown.get_by_role("img", name="Drawdown of the profit over 1 trade")).to_be_visible()
    expect(page.get_by_role("region", name="Latest trades").get_by_role("row")).to_have_count(2)
    expect(page.locator(".trades").locator("b, i")).to_have_count(0)
