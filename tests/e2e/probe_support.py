"""Drives tests/hosts/linux/puppet.c, and an inferspy that watches it through probes."""

import os
import signal
from functools import cache
from pathlib import Path

import pytest

from harness import (
    HOSTS,
    INFERSPY,
    OLD_ORT,
    PATIENCE_S,
    Recording,
    compile_program,
    execute,
    wait_until,
)

PYTHON_PUPPET = HOSTS / "linux" / "puppet.py"
OWN_PIDS = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
METHODS = {"multi": {}, "perf": {"INFERSPY_UPROBES": "perf"}}

# Makes a BPF ring buffer, without asking inferspy.
TRY_BPF = """
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(void) {
    unsigned map[] = {BPF_MAP_TYPE_RINGBUF, 0, 0, 1 << 16};
    return syscall(SYS_bpf, BPF_MAP_CREATE, map, sizeof map) < 0;
}
"""


@cache
def build_puppet(base):
    """Skips the test where probes or namespaces are not allowed."""
    (base / "try_bpf.c").write_text(TRY_BPF)
    trial = compile_program(base / "try_bpf", base / "try_bpf.c")
    has_uprobes = Path("/sys/bus/event_source/devices/uprobe").exists()
    if os.geteuid() != 0 or not has_uprobes or execute(*OWN_PIDS, trial).returncode != 0:
        pytest.skip("probes need root, outside a container, on a kernel with BPF and uprobes")
    source = HOSTS / "linux" / "puppet.c"
    return compile_program(base / "puppet", source, *OLD_ORT.include_flags, "-ldl")


def only_child(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children")
    return int(wait_until(lambda: children.read_text().split(), "a child")[0])


class Puppet:
    def __init__(self, process):
        self.process, self.pid = process, process.pid

    def do(self, *orders):
        """Returns the pid, as it knows itself, of the process that did the last."""
        self.process.stdin.write("".join(f"{order}\n" for order in orders))
        self.process.stdin.flush()
        for _ in orders:
            answer = self.process.stdout.readline()
            assert answer.startswith("done"), self.process.stderr.read()
        return int(answer.split()[1])


class Spy:
    """`inferspy attach` or `next`, once it has said that it is ready."""

    def __init__(self, start, path, *arguments, under=(), env=None, program=INFERSPY):
        self.path = path
        self.process = start(*under, program, *arguments, "-o", path, env=env)
        self.said = self.process.stderr.readline()
        assert "Ctrl-C stops" in self.said, self.said + self.process.stderr.read()

    def finish(self):
        self.process.wait(PATIENCE_S)
        stdout, stderr = self.process.stdout.read(), self.said + self.process.stderr.read()
        assert self.process.returncode == 0, stderr
        return Recording(self.path, 0, stdout, stderr)

    def stop(self, pid=None):
        os.kill(pid or self.process.pid, signal.SIGINT)
        return self.finish()


def patched_bytes(pid):
    """Yields each byte of the runtime's code that a breakpoint has replaced."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, access, offset, *_, path = line.split(maxsplit=5)
            if "x" not in access or "onnxruntime" not in path or "providers" in path:
                continue
            first, last = (int(address, 16) for address in span.split("-"))
            with open(f"/proc/{pid}/map_files/{first:x}-{last:x}", "rb") as file:
                file.seek(int(offset, 16))
                original = file.read(last - first)
            loaded = os.pread(memory.fileno(), len(original), first)
            for page in (slice(at, at + 4096) for at in range(0, len(original), 4096)):
                if original[page] != loaded[page]:
                    pairs = zip(original[page], loaded[page], strict=True)
                    yield from (was for was, now in pairs if was != now)


def patches(pid):
    return len(list(patched_bytes(pid)))


def wait_until_armed(pid):
    """The probes go in one by one, so this also waits for their number to settle."""
    counts = [0]

    def settled():
        counts.append(patches(pid))
        return counts[-1] and counts[-3:] == counts[-1:] * 3

    wait_until(settled, "the probes")


def inferences(recording):
    return {model["model"]: model["inferences"] for model in recording.report["models"]}


def all_spans(recording, name):
    return [
        entry
        for entry in recording.records
        if (entry["record"], entry.get("name")) == ("span", name)
    ]
