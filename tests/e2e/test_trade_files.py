"""`inferspy trades` on files as people have them."""

import csv
import io
import json
import random
from datetime import UTC, datetime, timedelta

import pytest

from harness import INFERSPY, ROOT, execute

# Other people's exports, which may not be shipped.
EXPORTS = ROOT.parent / "shared" / "fixtures" / "trades"

HEADER = ["strategy", "pnl", "pnl_percent", "exit_time"]
TRADES = [
    ("trend", 1250.5, 2.5, datetime(2024, 1, 3, 9, 30)),
    ("Böe", -80.25, -0.8, datetime(2024, 1, 15, 16, 0)),
    ("trend", -2100.0, -4.25, datetime(2024, 2, 1, 0, 15)),
    ("Böe", 310.75, 1.5, datetime(2024, 2, 29, 12, 45)),
    ("trend", 45.5, 0.25, datetime(2024, 3, 4, 23, 0)),
]


@pytest.fixture
def run(tmp_path):
    def run(content, *flags):
        path = tmp_path / "trades.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return execute(INFERSPY, "trades", path, "--json", *flags)

    return run


@pytest.fixture
def read(run):
    def read(content, *flags):
        result = run(content, *flags)
        assert result.returncode == 0, result.stderr
        report = json.loads(result.stdout)
        return {**report, **report["overall"], "said": "\n".join(report["notes"])}

    return read


def table(header=HEADER, money=str, percent=str, time=str, trades=TRADES, **dialect):
    out = io.StringIO()
    rows = [[name, money(pnl), percent(part), time(when)] for name, pnl, part, when in trades]
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows([header, *rows])
    return out.getvalue()


def european(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


def dated(spelling):
    return table(time=lambda when: when.strftime(spelling))


CLEAN = table()
LINES = CLEAN.splitlines(keepends=True)
VARIANTS = {
    "semicolons": table(delimiter=";"),
    "tabs": table(delimiter="\t"),
    "bars": table(delimiter="|"),
    "all quoted": table(quoting=csv.QUOTE_ALL),
    "spaces": CLEAN.replace(",", " , "),
    "crlf": table(lineterminator="\r\n"),
    "cr": table(lineterminator="\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": table(delimiter="\t").encode("utf-16"),
    "utf-16 be": b"\xfe\xff" + CLEAN.encode("utf-16-be"),
    "utf-16, no bom": CLEAN.encode("utf-16-le"),
    "windows-1252": table(money=lambda n: f"{n} €").encode("cp1252"),
    "decimal commas": table(money=european, percent=european, delimiter=";"),
    "quoted decimal commas": table(money=european, percent=lambda n: f"{european(n)} %"),
    "spaced thousands": table(money=lambda n: f"{n:,.2f} USD".replace(",", "\u202f")),
    "swiss": table(money=lambda n: f"CHF {n:,.2f}".replace(",", "'")),
    "brackets": table(money=lambda n: f"(${-n:,.2f})" if n < 0 else f"${n:,.2f}"),
    "sign outside brackets": table(money=lambda n: f"$ ({-n})" if n < 0 else f"$ {n}"),
    "true minus": table(money=lambda n: f"{n:+}".replace("-", "\u2212")),
    "trailing minus": table(money=lambda n: f"{-n}-" if n < 0 else n),
    "exponents": table(money=lambda n: f"{n:.6E}"),
    "percent signs": table([*HEADER[:2], "Return", "Date"], percent=lambda n: f"{n}%"),
    "other names": table(["System", "Net P/L ($)", "Gain %", "Closed At"]),
    "run together": table(["STRATEGYNAME", "REALIZEDPNL", "RETURNPCT", "CLOSETIME"]),
    "german": table(["Strategie", "Gewinn", "Rendite %", "Datum"]),
    "title": "Profit report, 2024\nNet profit,-573.5\n\n" + CLEAN,
    "sep line": "sep=;\n" + table(delimiter=";"),
    "units row": LINES[0] + ",USD,%,UTC\n" + "".join(LINES[1:]),
    "totals": CLEAN + "Total,-573.5,,\n",
    "totals with a date": CLEAN + "TOTAL,-573.5,-0.8,2024-03-04\n",
    "totals with no label": CLEAN + ",-573.5,,\n",
    "subtotal": CLEAN + "trend Total,-804,,\n",
    "empty rows": "\n,,,\n  \n".join(LINES),
    "header again": "".join([*LINES[:3], LINES[0], *LINES[3:]]),
    "newest first": table(trades=TRADES[::-1]),
    "iso": dated("%Y-%m-%dT%H:%M:%S.000Z"),
    "zone": table(time=lambda when: f"{when - timedelta(hours=5, minutes=30)}-05:30"),
    "american": dated("%m/%d/%Y %I:%M %p"),
    "british": dated("%d/%m/%y %H:%M"),
    "dotted": dated("%d.%m.%Y %H:%M:%S"),
    "month named": dated("%a, %B %d, %Y %H:%M"),
    "month between": dated("%d-%b-%y %H:%M"),
    "packed": dated("%Y%m%d;%H%M%S"),
    "unix": table(time=lambda when: int(when.replace(tzinfo=UTC).timestamp())),
    "unix ms": table(time=lambda when: int(when.replace(tzinfo=UTC).timestamp() * 1000)),
    "serial": table(time=lambda when: (when - datetime(1899, 12, 30)) / timedelta(days=1)),
    "date and time apart": dated("%Y-%m-%d@%H:%M")
    .replace("@", ",")
    .replace("exit_time", "Exit Date,Exit Time"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_reads_as_the_clean_file(read, variant):
    clean, found = read(CLEAN), read(VARIANTS[variant])
    assert (clean["trades"], clean["total_pnl"], clean["notes"]) == (5, -573.5, [])
    assert (found["overall"], found["strategies"]) == (clean["overall"], clean["strategies"])


@pytest.mark.skipif(not EXPORTS.is_dir(), reason=f"the real exports are not in {EXPORTS}")
def test_real_exports_give_their_expected_values_in_either_order(read):
    for name, expected in json.loads((EXPORTS / "expected.json").read_text()).items():
        content = (EXPORTS / name).read_bytes()
        found = read(content)
        assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-6), name
        assert ("Open trades, left out: 1 " in found["said"]) == (name[:3] in ("tra", "vec", "mt4"))
        if not name.startswith("mt4"):
            header, *rows = content.splitlines()
            turned = read(b"\n".join([header, *rows[::-1]]))
            assert turned["overall"] == found["overall"], name


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ("trend,abc,1,2024-01-05", '"abc" in column "pnl" is not a number'),
        ("trend,,1,2024-01-05", '"" in column "pnl" is not a number'),
        ("trend,inf,1,2024-01-05", "is not a number"),
        ("trend,1e999,1,2024-01-05", "is not a number"),
        ("trend,1.2k,1,2024-01-05", "is not a number"),
        ("trend,5%,1,2024-01-05", "is a percentage"),
        ('trend,"12,5",1,2024-01-05', "--decimal"),
        ("trend,1,234.5,1,2024-01-05", "5 cells"),
        ("trend,5,#DIV/0!,2024-01-05", 'column "pnl_percent"'),
        ("trend,5,1,2023-02-29", "is not a date"),
        ("trend,5,1,2024-01-05 25:00", "is not a date"),
        ('"trend,5,1,2024-01-05', "never closed"),
    ],
)
def test_a_bad_row_is_named_by_its_line(run, read, row, complaint):
    content = "".join([*LINES[:2], "\n", row + "\n", *LINES[2:]])
    refused, skipped = run(content), read(content, "--skip-bad-rows")
    assert refused.returncode == 1
    assert skipped["trades"] == 5
    for said in (refused.stderr, skipped["said"]):
        assert "line 4: " in said
        assert complaint in said


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("name,score\na,1\n", "--columns pnl="),
        ("Profit USD,Profit EUR\n1,2\n", "--columns pnl="),
        ("pnl;strategy\n1,250;a\n-300;a\n", "--decimal"),
        ("PK\3\4", "save the trades as CSV"),
        ("<html><table>", "save the table as CSV"),
        ("pnl" + ",x" * 2000 + "\n", "1024 columns"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(run, content, cause):
    result = run(content)
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr


def test_flags_settle_what_the_file_does_not(run, read):
    marks = "pnl;strategy\n1,250;a\n"
    assert read(marks, "--decimal", "point")["total_pnl"] == 1250
    assert read(marks, "--decimal", "comma")["total_pnl"] == 1.25
    named = read("who,score,pnl\na,7,1\n", "--columns", "pnl=Score,strategy=who")
    assert named["strategies"]["a"]["total_pnl"] == 7
    assert '"nope"' in run(CLEAN, "--columns", "fee=nope").stderr
    for flag in ("--columns", "--decimal", "--dates", "--returns", "--profit"):
        assert run(CLEAN, flag, "what").returncode == 2


def test_doubt_about_returns_and_dates_is_said(read):
    content = "pnl,return,exit_time\n10,0.5,01/02/2024\n"
    guessed = read(content)
    assert "--returns percent" in guessed["said"]
    assert "--dates dmy" in guessed["said"]
    assert guessed["total_return_percent"] == pytest.approx(50)
    assert guessed["last_time"].startswith("2024-01-02")
    told = read(content, "--returns", "percent", "--dates", "dmy")
    assert told["total_return_percent"] == pytest.approx(0.5)
    assert told["last_time"].startswith("2024-02-01")
    assert "settles" not in told["said"]


def test_prices_show_that_a_column_named_percent_holds_fractions(read):
    found = read("EntryPrice,ExitPrice,PnL,ReturnPct\n100,110,10,0.1\n100,95,-5,-0.05\n")
    assert found["total_return_percent"] == pytest.approx(4.5)


def test_without_returns_the_other_metrics_are_given(read):
    found = read("Cum. profit,Take Profit,Profit\n30,1,30\n20,1,-10\n")
    assert (found["total_pnl"], found["profit_factor"], found["sharpe_ratio"]) == (20, 3, None)


PRICED = (
    "Qty,Entry price,Exit price,Profit,Commission,Swap\n2,100,110,{},{},-1\n1,50,47,{},{},0.5\n"
)


@pytest.mark.parametrize(
    ("content", "flags", "total", "said"),
    [
        (PRICED.format(20, 1.3, -3, 0.7), [], 14.5, "gross, as prices and size show"),
        (PRICED.format(20, -1.3, -3, -0.7), [], 14.5, "gross, as prices and size show"),
        (PRICED.format(17.7, 1.3, -3.2, 0.7), [], 14.5, "already net, as prices and size show"),
        (PRICED.format(18.7, 1.3, -3.7, 0.7), [], 14.5, "net of fees but not of swaps"),
        (PRICED.format(997.7, 1.3, -150.2, 0.7), [], 847.5, "already net"),
        (PRICED.format(20, 1.3, -3, 0.7), ["--profit", "net"], 17, "as --profit says"),
        ("Profit,Fees\n20,1\n-3,1\n", [], 15, "by assumption"),
        ("Gross P&L,Fees,Net P&L\n20,1,19\n", [], 19, "as its name says"),
        ("Profit,Fee,Balance\n19,1,119\n-4,1,115\n9,1,124\n", [], 24, "as the balance shows"),
        ("Profit,Entry fee,Exit fee,Total fees,Fee %\n20,1,2,3,0.1\n", [], 17, "a cost of 3.00"),
    ],
)
def test_profit_is_made_net_once(read, content, flags, total, said):
    found = read(content, *flags)
    assert found["total_pnl"] == pytest.approx(total)
    assert said in found["said"]


PAIRED = """Trade #,Type,Signal,Date/Time,Price USD,Contracts,Profit USD,Profit %
3,Exit Long,Open,,,,,
3,Entry Long,go,2024-01-05 10:00,100,1,,
2,Exit Short,stop,2024-01-04 10:00,104,1,-4,-4
2,Entry Short,go,2024-01-03 10:00,100,1,-4,-4
1,Exit Long,stop,2024-01-02 10:00,110,1,10,10
1,Entry Long,go,2024-01-01 10:00,100,1,10,10
"""
DEALS = """Time,Deal,Symbol,Type,Direction,Volume,Price,Commission,Swap,Profit
2024.01.01 09:00,1,,balance,,,,0,0,10 000.00
2024.01.02 09:00,2,EURUSD,buy,in,0.2,1.1000,-1.40,0,0
2024.01.02 10:00,3,EURUSD,sell,out,0.1,1.1010,-0.70,0,10.00
2024.01.03 10:00,4,EURUSD,sell,out,0.1,1.0990,-0.70,-0.30,-10.00
2024.01.04 10:00,5,EURUSD,buy,in,0.1,1.1000,-0.70,0,0
,,,,,,,-3.50,-0.30,0.00
"""
FILLS = """Date,Symbol,Side,Price,Quantity,Fee,Realized Profit
2024-01-01,BTC,BUY,100,1,0.1,0
2024-01-02,BTC,SELL,110,1,0.1,10
2024-01-03,ETH,BUY,50,1,0.1,0
2024-01-04,ETH,SELL,47,1,0.1,-3
2024-01-05,BTC,BUY,100,1,0.1,0
"""
STATEMENT = """Ticket,Open Time,Type,Size,Item,Price,Close Time,Price,Commission,Swap,Profit
1,2024.01.01 09:00,balance,Deposit,,,,,,,5 000.00
2,2024.01.02 09:00,buy,0.1,eurusd,1.1000,2024.01.03 09:00,1.1020,-0.7,-0.3,20
3,2024.01.02 09:00,buy limit,0.1,eurusd,1.0,2024.01.03 09:00,1.1,cancelled,,
4,2024.01.04 09:00,sell,0.1,eurusd,1.1000,2024.01.05 09:00,1.1005,-0.7,0,-5
,,,,,,,,-1.4,-0.3,15
Open Trades:
Ticket,Open Time,Type,Size,Item,Price,,Price,Commission,Swap,Profit
5,2024.01.06 09:00,buy,0.1,eurusd,1.1000,,1.1020,0,0,20
Summary:
Balance:,,5 013.30
"""
STATUS = "PnL,Status\n5,Closed\n100,Open\n-2,Closed\n"


@pytest.mark.parametrize(
    ("content", "total", "open_line"),
    [(PAIRED, 6, 2), (DEALS, -3.1, 6), (FILLS, 6.6, 6), (STATEMENT, 13.3, 9), (STATUS, 3, 3)],
    ids=["paired", "deals", "fills", "statement", "status"],
)
def test_only_closed_trades_count_and_each_once(read, content, total, open_line):
    found = read(content)
    assert (found["trades"], found["total_pnl"]) == (2, pytest.approx(total))
    assert f"Open trades, left out: 1 (line {open_line})" in found["said"]


def test_rows_in_twos_are_one_trade_in_any_language(read):
    content = PAIRED.replace("Exit ", "Salida ").replace("Entry ", "Entrada ").splitlines()
    found = read("\n".join([content[0], *content[3:]]))
    assert (found["trades"], found["total_pnl"]) == (2, 6)


@pytest.mark.parametrize("twin", ["BÖE", "Bo\u0308e", "Böe.", "\uff22öe"])
def test_names_that_look_alike_are_pointed_out(read, twin):
    assert "two strategies" in read(CLEAN + f"{twin},12,1,2024-04-01\n")["said"]


def test_a_percent_sign_holds_among_fractions(read):
    found = read("pnl,return\n1,10%\n2,0.1\n", "--returns", "fraction")
    assert found["total_return_percent"] == pytest.approx(21)


def test_a_strategy_may_be_called_total(read):
    assert read(CLEAN + "Total,12,1,2024-04-01\n")["strategies"]["Total"]["total_pnl"] == 12


@pytest.mark.parametrize(
    "content",
    [
        "Date,Open,Close,Adj Close,Volume\n2024-01-01,1,2,100,5\n2024-01-02,1,2,null,5\n"
        "2024-01-03,1,2,110,5\n2024-01-04,1,2,99,5\n",
        "Price,Close,High\nTicker,SPY,SPY\nDate,,\n2024-01-01,100,1\n2024-01-03,110,1\n"
        "2024-01-04,99,1\n",
        "observation_date,SP500\n2024-01-01,100\n2024-01-02,.\n2024-01-03,110\n2024-01-04,99\n",
        "Datum;Schlusskurs\n4. Jan 2024;99,0\n3. Jan 2024;110,0\n1. Jan 2024;100,0\n",
        "2024-01-01,100\n2024-01-03,110\n2024-01-04,99\n",
        "date,return\n2024-01-01,0\n2024-01-03,0.1\n2024-01-04,-0.1\n",
        "date,Change %\n2024-01-01,0%\n2024-01-03,10%\n2024-01-04,-10%\n",
    ],
)
def test_a_benchmark_is_read_as_people_have_it(read, tmp_path, content):
    (tmp_path / "index.csv").write_text(content)
    trades = "pnl,pnl_percent,entry_time,exit_time\n"
    trades += "5,5,2024-01-01,2024-01-03\n-2,-2,2024-01-03,2024-01-04\n"
    found = read(trades, "--benchmark", tmp_path / "index.csv")
    assert found["benchmark_return_percent"] == pytest.approx(-1)
    assert found["beta"] == pytest.approx(0.35)


def test_damaged_files_are_read_or_refused(run):
    chance = random.Random(1)
    for _ in range(100):
        content = bytearray(chance.choice([CLEAN, PAIRED, DEALS, FILLS, STATEMENT]).encode())
        for _ in range(chance.randrange(1, 12)):
            content[chance.randrange(len(content))] = chance.choice(b'",;\n\0-.:(9e%\xe2\xff')
        result = run(bytes(content[: chance.randrange(40, 2 * len(content))]), "--skip-bad-rows")
        assert json.loads(result.stdout) if result.returncode == 0 else result.returncode == 1
        assert result.returncode == 0 or result.stderr.startswith("inferspy: ")
