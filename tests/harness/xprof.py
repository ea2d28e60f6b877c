"""Runs the real XProf, in the peers' Python, on what a test has recorded."""

import json
from dataclasses import dataclass

from tests.harness.paths import peers_python

_CONVERT = """
import json, sys
from xprof.convert.raw_to_tool_data import xspace_to_tool_data

results = []
for path, tool in json.loads(sys.argv[1]):
    viewer = {"trace_viewer_options": {"resolution": "0"}}
    data, _ = xspace_to_tool_data([path], tool, {"use_saved_result": False, **viewer})
    assert data, f"XProf's {tool} cannot open {path}"
    results.append(json.loads(data))
json.dump(results, sys.stdout)
"""


def convert(machine, *requests):
    """What XProf's pages load, for each (file, tool). One process does them all, since it is slow to start."""
    argument = json.dumps([(str(path), tool) for path, tool in requests])
    return json.loads(machine.run(peers_python(), "-c", _CONVERT, argument).stdout)


def call_client(machine, function, *arguments, wrapper=(), **options):
    """Calls a function of XProf's client, which its capture button and `jax.collect_profile` use."""
    source = f"from xprof.convert import _pywrap_profiler_plugin as client; print(client.{function}(*{arguments!r}))"
    return machine.run(*wrapper, peers_python(), "-c", source, **options)


@dataclass
class Slice:
    name: str
    thread: str
    start_us: float
    duration_us: float
    args: dict


def slices(viewer_data):
    """What the trace viewer draws as bars."""
    events = viewer_data["traceEvents"]
    threads = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e.get("name") == "thread_name"}
    return [
        Slice(e["name"], threads[e["pid"], e["tid"]], e["ts"], e.get("dur", 0), e.get("args", {}))
        for e in events
        if e.get("ph") == "X"
    ]


def rows(table):
    """The rows of one of XProf's tables, by column id."""
    columns = [column["id"] for column in table["cols"]]
    return [dict(zip(columns, (cell and cell.get("v") for cell in row["c"]))) for row in table.get("rows", [])]


def step_table(overview):
    """The overview page's table of steps. Its properties hold the summary."""
    return next(table for table in overview if "steptime_ms_average" in table.get("p", {}))
