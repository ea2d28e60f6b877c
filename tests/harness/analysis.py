"""Asks the commands `query` and `summary` about a trace."""


def query(machine, path, sql, *options):
    return [tuple(row) for row in machine.fleetprof_json("query", path, sql, *options)["rows"]]


def summary(machine, path):
    (process,) = machine.fleetprof_json("summary", path)["processes"]
    return process


def by_name(rows):
    return {row["name"]: row for row in rows}
