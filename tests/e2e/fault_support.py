"""What the sweeps of test_faults_*.py share. `make stress` runs them in full, and prints counts."""

import os
import random
from functools import cache

from harness import ROOT, execute, need_path
from test_import import scene
from test_import_profile import listed, runs

THOROUGH = bool(os.environ.get("INFERSPY_THOROUGH"))
RECORDINGS = ROOT / "tests" / "fixtures" / "recordings"
# A real recording, and a small one.
REAL = RECORDINGS / "findings" / "cpu-contention.ispy"


def some(cases, count, seed=0):
    """All of the cases when thorough; otherwise `count` of them, the same each time."""
    cases = list(cases)
    if THOROUGH or len(cases) <= count:
        return cases
    return random.Random(seed).sample(cases, count)


def tell(what, count):
    print(f"\ncounted: {what}: {count}", flush=True)


@cache
def make_inputs(base):
    """A folder with a small input of each kind."""
    folder = base / "fault-inputs"
    folder.mkdir()
    execute(need_path(ROOT / "build" / "made_up_profile"), folder / "stacks.ispy", check=True)
    for name, ms in ("old", 5), ("new", 6):
        settings = [f"ms={ms}", "runs=100", "watts=9", "operator_type=Conv", "model=m.onnx"]
        execute(ROOT / "build" / "made_up_runs", folder / f"{name}.ispy", *settings, check=True)
    scene(compress=True).save(folder / "trace.etl")
    (folder / "profile.json").write_text(listed(runs(5)))
    days = [f"2024-01-{day:02}" for day in range(1, 21)]
    trades = [f"s{i % 2},{i * 7 % 11 - 4},{i % 5 - 1.5},{day}\n" for i, day in enumerate(days)]
    (folder / "trades.csv").write_text("strategy,pnl,pnl_percent,exit_time\n" + "".join(trades))
    prices = [f"{day},{100 + i * 3 % 7}\n" for i, day in enumerate(days)]
    (folder / "market.csv").write_text("date,close\n" + "".join(prices))
    return folder
