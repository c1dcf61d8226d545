"""Writes .etl files for tests, laid out as in traces that Windows wrote. Times are in seconds."""

import struct
import uuid
from collections import defaultdict

ORT = "3a26b1ff-7484-7484-7484-15261f42614d"
START_TICKS = 5_000_000_000
START_FILETIME = 133_000_000_000_000_000  # 2022-06-18 04:26:40 UTC
TICKS_PER_S = {"counter": 24_000_000, "system": 10_000_000, "cycles": 3_000_000_000}
BEGINS, ENDS, ALIVE_AT_START, ALIVE_AT_END = 1, 2, 3, 4
READY, WAITING = 1, 5


def padded(data):
    return data + bytes(-len(data) % 8)


def utf16(text):
    return text.encode("utf-16-le") + b"\0\0"


def xpress(data):
    """Plain LZ77 XPRESS, with only the short form of match."""
    tokens, seen, at = [], {}, 0
    while at < len(data):
        earlier, length = seen.get(data[at : at + 3], -9000), 0
        seen[data[at : at + 3]] = at
        while at - earlier <= 8192 and length < 9 and at + length < len(data):
            if data[earlier + length] != data[at + length]:
                break
            length += 1
        match = struct.pack("<H", (at - earlier - 1) << 3 | length - 3) if length >= 3 else None
        tokens.append(match or data[at : at + 1])
        at += length if match else 1
    out = bytearray()
    for first in range(0, len(tokens) + 1, 32):
        group = tokens[first : first + 32]
        flags = "".join(str(len(token) - 1) for token in group).ljust(32, "1")
        out += struct.pack("<I", int(flags, 2)) + b"".join(group)
    return bytes(out)


class Trace:
    def __init__(self, *, cpus=2, pointer=8, clock="counter", buffer_size=4096, compress=False):
        self.cpus, self.pointer, self.clock = cpus, pointer, clock
        self.buffer_size, self.compress = buffer_size, compress
        self.events_lost = self.buffers_lost = self.end_s = 0
        self.records = defaultdict(list)

    def ticks(self, time):
        return START_TICKS + round(time * TICKS_PER_S[self.clock])

    def pointers(self, *values):
        return b"".join(value.to_bytes(self.pointer, "little") for value in values)

    def add(self, time, cpu, record):
        self.records[cpu].append((time, padded(record)))
        self.end_s = max(self.end_s, time)

    def kernel_record(self, time, group, opcode, version, payload, by=None):
        """With `by`, a pid and tid, it has the system header; without, the perfinfo one."""
        kind = (1 if by else 16) + (self.pointer == 8)
        rest = struct.pack("<IIq8x", *by[::-1], self.ticks(time)) if by else None
        rest = (rest or struct.pack("<q", self.ticks(time))) + payload
        return struct.pack("<HBBHBB", version, kind, 0xC0, 8 + len(rest), opcode, group) + rest

    def kernel(self, time, *record, cpu=0, by=None):
        self.add(time, cpu, self.kernel_record(time, *record, by))

    def process(self, time, phase, pid, name, parent=4, exit_code=0):
        user = self.pointers(0x80001000, 0) + bytes([1, 1, 0, 0, 0, 0, 0, 5, 18, 0, 0, 0])
        fields = struct.pack("<4I", pid, parent, 1, exit_code) + self.pointers(0) + bytes(4)
        payload = self.pointers(0) + fields + user + name.encode() + b"\0" + utf16(name)
        self.kernel(time, 3, phase, 4, payload)

    def thread(self, time, phase, pid, tid, name="", creator=None):
        payload = struct.pack("<II", pid, tid) + bytes(7 * self.pointer + 8) + utf16(name)
        self.kernel(time, 5, phase, 3, payload, by=(pid, creator or tid))

    def name_thread(self, time, pid, tid, name):
        self.kernel(time, 5, 72, 2, struct.pack("<II", pid, tid) + utf16(name))

    def image(self, time, phase, pid, base, size, path):
        fields = struct.pack("<4I", pid, 11, 22, 0) + self.pointers(base) + bytes(16)
        group, opcode = (3, 10) if phase == BEGINS else (20, phase)
        self.kernel(time, group, opcode, 3, self.pointers(base, size) + fields + utf16(path))

    def switch(self, time, cpu, old, new, old_state=WAITING):
        self.kernel(time, 5, 36, 2, struct.pack("<II6xB9x", new, old, old_state), cpu=cpu)

    def interval(self, time, interval_s):
        self.kernel(time, 15, 73, 3, struct.pack("<3I", 0, round(interval_s * 1e7), 0))

    def sample(self, time, cpu, tid, address=0x1000):
        payload = self.pointers(address) + struct.pack("<IH2x", tid, 1)
        self.kernel(time, 15, 46, 2, payload, cpu=cpu)

    def stack(self, time, of, pid, tid, *words, opcode=32):
        """Addresses; or with opcode 37 or 38, the key of a kernel or a user stack."""
        payload = struct.pack("<qII", self.ticks(of), pid, tid) + self.pointers(*words)
        self.kernel(time, 24, opcode, 2, payload)

    def define_stack(self, time, key, *addresses):
        self.kernel(time, 24, 35, 2, self.pointers(key, *addresses))

    def event(self, time, pid, tid, schema, payload, *, traits=b"", provider=ORT, cpu=0):
        """A TraceLogging event. `schema` and `traits` start with their sizes."""
        items = [(12, 1, traits), (11, 0, schema)] if traits else [(11, 0, schema)]
        rest = b"".join(
            struct.pack("<4H", 8 + len(padded(data)), kind, more, len(data)) + padded(data)
            for kind, more, data in items
        )
        kind, size = 18 + (self.pointer == 8), 80 + len(rest) + len(payload)
        header = struct.pack("<HBBHHIIq", size, kind, 0xC0, 1, 0, tid, pid, self.ticks(time))
        header += uuid.UUID(provider).bytes_le + struct.pack("<H4BHQ24x", 0, 0, 11, 5, 0, 0, 0)
        self.add(time, cpu, header + rest + payload)

    def named(self, time, pid, tid, name, cpu=0, **fields):
        """An event of ONNX Runtime's provider, with text and 32-bit fields."""
        schema, payload = b"\0" + name.encode() + b"\0", b""
        for field, value in fields.items():
            is_text = isinstance(value, str)
            schema += field.encode() + (b"\0\2" if is_text else b"\0\x08")
            payload += value.encode() + b"\0" if is_text else struct.pack("<I", value)
        self.event(time, pid, tid, struct.pack("<H", 2 + len(schema)) + schema, payload, cpu=cpu)

    def buffer(self, cpu, events, compress):
        used = 72 + len(events)
        body = xpress(events) if compress else events.ljust(self.buffer_size - 72, b"\xff")
        flags = 0x60 if compress else 0x20
        return struct.pack("<II32xH6xIH18x", 72 + len(body), used, cpu, used, flags) + body

    def header(self, buffer_count):
        end = START_FILETIME + round(self.end_s * 1e7)
        clock = 1 + list(TICKS_PER_S).index(self.clock)
        payload = struct.pack("<I4BIIq", self.buffer_size, 10, 0, 1, 5, 22621, self.cpus, end)
        payload += struct.pack("<4I", 156250, 0, 1, buffer_count)
        payload += struct.pack("<4I", 1, self.pointer, self.events_lost, 3000)
        payload += bytes(2 * self.pointer + 176)
        payload += struct.pack(
            "<3qII", 0, TICKS_PER_S["counter"], START_FILETIME, clock, self.buffers_lost
        )
        record = self.kernel_record(0, 0, 0, 2, payload + utf16("test") * 2, by=(4, 8))
        return self.buffer(0, padded(record), False)

    def buffers(self):
        """The header's, and then all of each CPU's in turn, so they are far from time order."""
        buffers = []
        for cpu, records in self.records.items():
            events = bytearray()
            for _, record in sorted(records, key=lambda item: item[0]):
                if events and 72 + len(events) + len(record) > self.buffer_size:
                    buffers.append(self.buffer(cpu, bytes(events), self.compress))
                    events.clear()
                events += record
            buffers.append(self.buffer(cpu, bytes(events), self.compress))
        return [self.header(1 + len(buffers)), *buffers]

    def save(self, path):
        path.write_bytes(b"".join(self.buffers()))
        return path
