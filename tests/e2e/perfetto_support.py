"""Reads a trace with Perfetto's own protos, and holds it to the rules of its trace processor."""

from collections import defaultdict
from dataclasses import dataclass, field

from google.protobuf.unknown_fields import UnknownFieldSet
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as protos

Event = protos.TrackEvent


@dataclass
class Slice:
    track: tuple
    category: str
    name: str
    start_ns: int
    args: dict
    parent: "Slice | None"
    end_ns: int | None = None


@dataclass
class Trace:
    """A track is the names from its root down; a process or thread is its (name, id)."""

    slices: list = field(default_factory=list)
    counters: dict = field(default_factory=lambda: defaultdict(list))
    samples: list = field(default_factory=list)  # (sequence, time, tid, function names)
    clocks: dict = field(default_factory=dict)


def _check_all_fields_are_known(message):
    assert not len(UnknownFieldSet(message)), message
    for descriptor, value in message.ListFields():
        if descriptor.message_type:
            for part in value if descriptor.is_repeated else [value]:
                _check_all_fields_are_known(part)


def _path(descriptor, tracks):
    if descriptor.HasField("process"):
        return ((descriptor.process.process_name, descriptor.process.pid),)
    if descriptor.HasField("thread"):
        return ((descriptor.thread.thread_name, descriptor.thread.tid),)
    return (*(tracks[descriptor.parent_uuid] if descriptor.parent_uuid else ()), descriptor.name)


def _arguments(event, interned):
    return {
        interned["debug_annotation_names", note.name_iid].name: (
            note.int_value
            if note.HasField("int_value")
            else interned["debug_annotation_string_values", note.string_value_iid].str.decode()
        )
        for note in event.debug_annotations
    }


def _functions(sample, interned):
    frames = [interned["frames", n] for n in interned["callstacks", sample.callstack_iid].frame_ids]
    for frame in frames:
        [path] = interned["mappings", frame.mapping_id].path_string_ids
        assert interned["mapping_paths", path].str
    return tuple(interned["function_names", f.function_name_id].str.decode() for f in frames)


def read_trace(path):
    message = protos.Trace.FromString(path.read_bytes())
    _check_all_fields_are_known(message)
    trace, tracks, sequences, events = Trace(), {}, {}, []
    for packet in message.packet:
        sequence = packet.trusted_packet_sequence_id
        if packet.sequence_flags & packet.SEQ_INCREMENTAL_STATE_CLEARED:
            assert packet.trace_packet_defaults.timestamp_clock_id == protos.BUILTIN_CLOCK_MONOTONIC
            sequences[sequence] = {}
        interned = sequences[sequence]
        for descriptor, entries in packet.interned_data.ListFields():
            interned.update({(descriptor.name, entry.iid): entry for entry in entries})
        trace.clocks.update({c.clock_id: c.timestamp for c in packet.clock_snapshot.clocks})
        if packet.HasField("track_descriptor"):
            assert packet.track_descriptor.uuid not in tracks
            tracks[packet.track_descriptor.uuid] = _path(packet.track_descriptor, tracks)
        elif packet.HasField("track_event"):
            track = tracks[packet.track_event.track_uuid]
            events.append((packet.timestamp, track, packet.track_event, interned))
        elif packet.HasField("perf_sample"):
            names = _functions(packet.perf_sample, interned)
            trace.samples.append((sequence, packet.timestamp, packet.perf_sample.tid, names))

    # Events are taken by time, ties in the file's order, and an end closes the innermost slice.
    stacks = defaultdict(list)
    for time_ns, track, event, interned in sorted(events, key=lambda entry: entry[0]):
        stack = stacks[event.track_uuid]
        if event.type == Event.TYPE_COUNTER:
            trace.counters[track].append((time_ns, event.double_counter_value))
        elif event.type == Event.TYPE_SLICE_END:
            stack.pop().end_ns = time_ns
        else:
            category = interned["event_categories", event.category_iids[0]].name
            name = interned["event_names", event.name_iid].name
            parent = stack[-1] if stack else None
            trace.slices.append(
                Slice(track, category, name, time_ns, _arguments(event, interned), parent)
            )
            if event.type == Event.TYPE_SLICE_BEGIN:
                stack.append(trace.slices[-1])
    assert not any(stacks.values()), "a slice never ends"
    return trace
