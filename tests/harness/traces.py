"""Reads .xplane.pb files straight from the wire format, with none of the product's code."""

import json
import struct
from dataclasses import dataclass
from pathlib import Path


def _varint(data, at):
    value = shift = 0
    while data[at] & 0x80:
        value |= (data[at] & 0x7F) << shift
        shift += 7
        at += 1
    return value | data[at] << shift, at + 1


def fields(data):
    """A Protobuf message as {field number: [values]}."""
    found, at = {}, 0
    while at < len(data):
        tag, at = _varint(data, at)
        if tag & 7 == 0:
            value, at = _varint(data, at)
        else:
            size, at = _varint(data, at) if tag & 7 == 2 else ({1: 8, 5: 4}[tag & 7], at)
            value, at = data[at : at + size], at + size
            assert len(value) == size, "the message is cut short"
        found.setdefault(tag >> 3, []).append(value)
    return found


def _signed(value):
    return value - (1 << 64) if value >> 63 else value


def _number(message, number):
    return _signed(message.get(number, [0])[-1])


def _text(message, number):
    return message.get(number, [b""])[-1].decode()


def _names(entries):
    return {_number(entry, 1): _text(fields(entry[2][0]), 2) for entry in map(fields, entries)}


def _stats(encoded, names):
    readers = {
        2: lambda value: struct.unpack("<d", value)[0],
        3: int,
        4: _signed,
        5: bytes.decode,
        6: bytes,
        7: names.__getitem__,
    }
    stats = map(fields, encoded)
    return {names[stat[1][0]]: readers[arm](stat[arm][0]) for stat in stats for arm in stat if arm != 1}


@dataclass
class Event:
    name: str
    plane: str
    line: str
    start_ps: int
    duration_ps: int
    stats: dict

    @property
    def end_ps(self):
        return self.start_ps + self.duration_ps


class Trace:
    def __init__(self, source):
        """`source` is a path, or the bytes of an XSpace."""
        space = fields(source if isinstance(source, bytes) else Path(source).read_bytes())
        self.warnings = [text.decode() for text in space.get(3, [])]
        self.events = []
        self.plane_stats = {}
        for plane in map(fields, space.get(1, [])):
            plane_name, event_names, stat_names = _text(plane, 2), _names(plane.get(4, [])), _names(plane.get(5, []))
            self.plane_stats[plane_name] = _stats(plane.get(6, []), stat_names)
            for line in map(fields, plane.get(3, [])):
                line_name, base_ps = _text(line, 2), _number(line, 3) * 1000
                for event in map(fields, line.get(4, [])):
                    name, stats = event_names[event[1][0]], _stats(event.get(4, []), stat_names)
                    start_ps = base_ps + _number(event, 2)
                    self.events.append(Event(name, plane_name, line_name, start_ps, _number(event, 3), stats))

    @property
    def report(self):
        return json.loads(self.plane_stats["Task Environment"]["fleetprof_report"])

    def source(self, name):
        return next(source for source in self.report["sources"] if source["name"] == name)

    def named(self, name):
        return [event for event in self.events if event.name == name]

    @property
    def steps(self):
        return [event for event in self.events if event.stats.get("_r") == 1]


def inside(inner, outer):
    return inner.line == outer.line and outer.start_ps <= inner.start_ps and inner.end_ps <= outer.end_ps


def on_devices(trace):
    return [event for event in trace.events if event.plane.startswith("/device:GPU:")]


def launches(trace):
    """The host's calls to devices, by correlation id."""
    host = [event for event in trace.events if event.plane == "/host:CPU" and "correlation_id" in event.stats]
    return {event.stats["correlation_id"]: event for event in host}


def trace_files(logdir):
    return sorted(Path(logdir).glob("plugins/profile/*/*.xplane.pb"))


def only_trace(logdir):
    (file,) = trace_files(logdir)
    return Trace(file)
