"""Ways to keep a program from the CPUs. Each gives the words that go before its command."""

import contextlib
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")


class RefusedError(Exception):
    """This machine does not allow it."""


@contextlib.contextmanager
def unhindered() -> Iterator[list[str]]:
    yield []


@contextlib.contextmanager
def beside_rivals() -> Iterator[list[str]]:
    """Two busy processes for each CPU, named `yes`."""
    count = 2 * len(os.sched_getaffinity(0))
    rivals = [subprocess.Popen(["yes"], stdout=subprocess.DEVNULL) for _ in range(count)]
    try:
        yield []
    finally:
        for rival in rivals:
            rival.kill()
            rival.wait()


def own_cpu_cgroup() -> Path:
    lines = re.findall(r"^\d+:(.*?):/(.*)$", Path("/proc/self/cgroup").read_text(), re.MULTILINE)
    groups = {name: CGROUPS / name / path for names, path in lines for name in names.split(",")}
    return Path(groups.get("cpu") or groups[""])


@contextlib.contextmanager
def under_quota(cores: float, period_us: int = 100_000) -> Iterator[list[str]]:
    """A new cgroup below this process's own, with a CPU limit."""
    quota_us = round(cores * period_us)
    with contextlib.ExitStack() as stack:
        try:
            folder = own_cpu_cgroup() / f"inferspy-quota-{os.getpid()}"
            folder.mkdir()
            stack.callback(folder.rmdir)
            if (folder / "cpu.max").exists():
                (folder / "cpu.max").write_text(f"{quota_us} {period_us}")
            else:
                for name, value in (("period", period_us), ("quota", quota_us)):
                    with (folder / f"cpu.cfs_{name}_us").open("r+") as file:
                        file.write(str(value))
        except (OSError, KeyError) as error:
            raise RefusedError(f"a cgroup with a CPU limit is not allowed: {error!r}") from error
        yield ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(folder / "cgroup.procs")]
