"""`fleetprof query`, and the schema and examples of docs/sql.md."""

import csv
import io
import re

from tests.harness.analysis import query
from tests.harness.chrome import ChromeTrace, training
from tests.harness.paths import ROOT

MANUAL = (ROOT / "docs/sql.md").read_text()


def test_events_know_their_parents_steps_and_launches(machine):
    path = training(rank=1).write(machine.folder / "t.json")
    sql = """
        SELECT k.rank, k.step, k.device, k.start_ns, k.duration_ns, k.operator, l.name, p.name, p.self_ns,
               k.args->>'$.block[0]'
        FROM kernels k JOIN events l ON l.id = k.launch_id JOIN events p ON p.id = l.parent_id
        WHERE k.name = 'gemm' ORDER BY k.start_ns DESC LIMIT 1;  -- the last
    """
    assert query(machine, path, sql) == [
        (1, 2, 0, 2_040_000, 300_250, "aten::addmm", "cudaLaunchKernel", "aten::addmm", 98_500, "128")
    ]


def test_a_logdir_has_all_of_its_runs(machine):
    runs = machine.logdir / "plugins/profile"
    training(0, steps=2).write(runs / "monday/0.json")
    training(0, steps=3).write(runs / "tuesday/0.json")
    training(1, steps=4, offset=500).write(runs / "tuesday/1.json")
    sql = "SELECT run, rank, count(*), min(start_ns) FROM steps GROUP BY ALL ORDER BY ALL"
    assert query(machine, "logs", sql) == [("monday", 0, 2, 0), ("tuesday", 0, 3, 0), ("tuesday", 1, 4, 500_000)]
    assert query(machine, runs / "monday/0.json", sql) == [("monday", 0, 2, 0)]
    assert query(machine, "logs", sql, "--rank", 1) == [("tuesday", 1, 4, 0)]
    (runs / "monday/0.json").write_text("{]")
    result = machine.fleetprof_json("query", "logs", "SELECT run FROM losses", status=3)
    assert result["rows"] == [["monday"]]


def test_the_manual_has_every_column_and_its_examples_work(machine):
    for rank in range(2):
        trace = training(rank)
        trace.events.append({"ph": "C", "name": "queue", "pid": 100, "ts": 5, "args": {"value": 3}})
        trace.operator("aten::mm", 900, 5, **{"Input Dims": [[2, 3], [3, 4]]})
        trace.write(machine.folder / f"run/{rank}.json")
    sections = dict(re.findall(r"^### (\w+)\n(.*?)(?=^#|\Z)", MANUAL, flags=re.M | re.S))
    columns = query(machine, "run", "SELECT table_name, column_name FROM information_schema.columns")
    assert {table for table, _ in columns} == sections.keys()
    assert [(t, c) for t, c in columns if t != "kernels" and f"`{c}`" not in sections[t]] == []
    examples = re.findall(r"```sql\n(.*?)```", MANUAL, flags=re.S)
    assert len(examples) >= 5
    for example in examples:
        assert query(machine, "run", example), example


def test_json_keeps_each_type(machine):
    path = training().write(machine.folder / "t.json")
    sql = "SELECT 8::HUGEINT, 0.50, 'nan'::DOUBLE, NULL, true, 'it''s', [1, 'inf'::DOUBLE], {a: 'b'}, DATE '2026-01-02'"
    assert query(machine, path, sql) == [(8, 0.5, "NaN", None, True, "it's", [1, "Infinity"], {"a": "b"}, "2026-01-02")]
    assert machine.fleetprof_json("query", path, "SELECT 1 AS a, 2 AS a WHERE false") == {
        "version": 1,
        "columns": ["a", "a"],
        "rows": [],
        "missing": [],
    }


def test_names_stay_text(machine):
    names = ["=cmd|'/c calc'!A1", 'a,"b"', "x'); DROP VIEW events; --", "\x1b[2J"]
    trace = ChromeTrace()
    for start, name in enumerate(names):
        trace.scope(name, start, 1)
    path = trace.write(machine.folder / "it's.json")
    sql = "SELECT name, -1 AS n FROM events"
    assert [name for name, _ in query(machine, path, sql)] == names
    rows = list(csv.reader(io.StringIO(machine.fleetprof("query", path, sql, "--csv").stdout)))
    assert rows == [["name", "n"], ["'" + names[0], "-1"], [names[1], "-1"], [names[2], "-1"], ["\\x1b[2J", "-1"]]
    assert "\x1b" not in machine.fleetprof("query", path, sql).stdout


def test_a_long_table_says_that_it_is_cut(machine):
    path = training().write(machine.folder / "t.json")
    assert "showed 10,000 of 12,000 rows" in machine.fleetprof("query", path, "FROM range(12000)").stderr
    assert len(query(machine, path, "FROM range(12000)")) == 12_000


def test_other_statements(machine):
    path = training().write(machine.folder / "t.json")
    assert query(machine, path, "COPY (SELECT name FROM steps) TO 'steps.csv'") == [(3,)]
    assert (machine.folder / "steps.csv").read_text() == "name\n" + "ProfilerStep\n" * 3
    assert "FLEETPROF_EVENTS" in machine.fleetprof("query", path, "EXPLAIN FROM events").stdout.upper()
    assert len(query(machine, path, "PIVOT kernels ON step USING count(*) GROUP BY name")) == 3
    columns = "pragma_table_info('flows')"
    assert 'its column "cid"' in machine.fleetprof("query", path, f"CALL {columns}", status=1).stderr
    assert query(machine, path, f"FROM {columns}")[0][0] == 0


def test_a_wrong_statement_names_its_fault(machine):
    path = training().write(machine.folder / "t.json")
    error = machine.fleetprof("query", path, "SELECT duration FROM events", status=1).stderr
    assert '"duration" not found' in error
    assert "duration_ns" in error
    assert "Could not convert" in machine.fleetprof("query", path, "SELECT name::INT FROM events", status=1).stderr
    assert "one statement" in machine.fleetprof("query", path, "SELECT 1; SELECT 2", status=1).stderr
    machine.fleetprof("query", path, " ", status=2)
