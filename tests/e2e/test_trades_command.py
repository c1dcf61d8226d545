"""`inferspy trades`: its options, its table and its page."""

import json
import re

import pytest
from pytest import approx

from harness import inferspy

HOSTILE = "<img src=x onerror=alert(1)>"
TRADES = f"""strategy,pnl,pnl_percent,exit_time
trend,-100,-10,2024-01-02
trend,1350,20,2024-01-04
{HOSTILE},50,5,2024-01-03
"""


@pytest.fixture
def trades(tmp_path):
    (tmp_path / "trades.csv").write_text(TRADES)
    return tmp_path / "trades.csv"


@pytest.fixture
def benchmark(tmp_path):
    rows = "2024-01-01,100\n2024-01-02,95\n2024-01-03,97.375\n2024-01-04,107.1125\n"
    (tmp_path / "index.csv").write_text("Date,Close\n" + rows)
    return tmp_path / "index.csv"


def score(*words, **options):
    return json.loads(inferspy("trades", *words, "--json", check=True, **options).stdout)


def test_json_is_by_exit_time_and_per_trade(trades):
    said = score(trades)
    overall = said["overall"]
    assert (overall["trades"], overall["total_pnl"], overall["max_drawdown"]) == (3, 1300, -0.1)
    assert overall["total_return_percent"] == approx(13.4)
    assert overall["sharpe_ratio"] == approx(5 / 15)
    assert said["basis"]["ratios"] == "per trade" and "beta" not in overall
    assert said["strategies"]["trend"]["total_return_percent"] == approx(8)
    assert said["strategies"][HOSTILE]["undefined"]["profit_factor"] == "no trade lost"


def test_options_change_the_basis(trades, benchmark):
    assert score(trades, "--capital", "10000")["overall"]["total_return_percent"] == approx(13)
    said = score(trades, "--periods-per-year", "4", "--risk-free", "8", "--benchmark", benchmark)
    assert said["basis"]["ratios"] == "annualised"
    assert said["overall"]["sharpe_ratio"] == approx(2 * (5 - 2) / 15)
    assert said["overall"]["beta"] == approx(2)
    assert said["overall"]["excess_return_percent"] == approx(13.4 - 7.1125)


def test_the_table_says_how_to_read_it(trades, benchmark):
    text = inferspy("trades", trades, "--benchmark", benchmark, check=True).stdout
    assert text.startswith("trades.csv: 3 closed trades, 2024-01-02 to 2024-01-04\n")
    assert re.search(r"^Overall +3 +1,300\.00 +13\.40% +0\.33 +0\.87 +-10\.00% ", text, re.M)
    assert re.search(r"^Overall +7\.11% +6\.29% +0\.00% +2\.00$", text, re.M)
    assert "are per trade" in text and "starts at the exit before it" in text
    assert f"Avg loss, Profit factor: undefined for {HOSTILE}, as no trade lost." in text
    assert "annualised, at 12 " in inferspy("trades", trades, "--periods-per-year", "12").stdout


def test_a_name_cannot_steer_the_terminal():
    text = inferspy("trades", "-", input="strategy,pnl\na\x1b[2Jb,1\nc,2\n", check=True).stdout
    assert "\x1b" not in text and "[2Jb" in text


def test_an_exit_may_precede_its_entry_only_by_less_than_a_day():
    rows = "pnl,entry_time,exit_time\n1,2024-01-05 10:00,2024-01-05\n"
    assert score("-", input=rows)["overall"]["trades"] == 1
    assert "exit is before" not in inferspy("trades", "-", input=rows, check=True).stdout
    clocks_back = "2,2024-10-27 02:50,2024-10-27 02:10\n"
    text = inferspy("trades", "-", input=rows + clocks_back, check=True).stdout
    assert "taken to begin at their exit: 1 (line 3)" in " ".join(text.split())
    result = inferspy("trades", "-", input=rows + "2,2024-01-09 10:00,2024-01-06\n")
    assert result.returncode == 1
    assert "line 3" in result.stderr and "the exit is before the entry" in result.stderr


def test_no_trades_are_an_empty_result():
    header = TRADES.splitlines()[0] + "\n"
    said = score("-", input=header)
    assert (said["overall"]["trades"], said["strategies"]) == (0, {})
    for words in (), ("--html", "-"):
        assert "no closed trades" in inferspy("trades", "-", *words, input=header).stdout


@pytest.mark.parametrize(
    "words",
    [
        ["--capital", "0"],
        ["--periods-per-year", "nan"],
        ["--risk-free", "much"],
        ["--json", "--html", "-"],
    ],
)
def test_wrong_use(trades, words):
    result = inferspy("trades", trades, *words)
    assert result.returncode == 2 and words[0] in result.stderr


def test_the_page_replaces_nothing_unasked(trades, tmp_path):
    assert inferspy("trades", trades, "--html", trades, "--force").returncode == 2
    assert trades.read_text() == TRADES
    path = tmp_path / "page.html"
    path.write_text("mine")
    assert "--force" in inferspy("trades", trades, "--html", path).stderr
    assert path.read_text() == "mine"
    assert score(trades, "--html", path, "--force") == score(trades)
    assert "<svg" in path.read_text(encoding="utf-8")


def test_the_page_has_curves_and_keeps_names_as_text(trades, benchmark, tmp_path, visit):
    path = tmp_path / "page.html"
    inferspy("trades", trades, "--benchmark", benchmark, "--html", path, check=True)
    page = visit(path.as_uri())
    assert page.locator("tbody th").all_inner_texts() == [HOSTILE, "trend"] * 2
    assert page.locator("img, script").count() == 0
    assert page.locator("dd").all_inner_texts()[:3] == ["1,300.00", "13.40%", "-10.00%"]
    for line in ".equity .line", ".equity .benchmark", ".drawdown .line":
        box = page.locator(line).first.bounding_box()
        assert box["width"] > 500 and box["height"] > 40


def test_a_long_curve_is_thinned_but_keeps_its_deepest_point():
    profits = [0] * 20000
    profits[7001:7003] = -600, 600
    rows = "pnl\n" + "".join(f"{profit}\n" for profit in profits)
    page = inferspy("trades", "-", "--html", "-", input=rows, check=True).stdout
    assert len(page) < 40000
    path = re.search(r'class="drawdown".*?class="line" d="([^"]*)', page)[1]
    assert "L3501 10000" in path
