// The tables of kernels and of operators.
import { get, runPath, withQuery } from "../api";
import { count, duration, share, sum } from "../format";
import { type Child, downloadLink, fill, h, meter, searchBox, select, spacer } from "../parts/dom";
import { emptyState, notice } from "../parts/feedback";
import { type Column, nameColumns, numberColumn, Table } from "../parts/table";
import { type Context, remember, runLink, timelineLink } from "../route";
import type { Run, TableRow } from "../types";

/** Shows the same tab for another process. */
export function processChoice(run: Run, context: Context): Child {
  const options = run.processes.map((process, place): [string, string] => [String(place), process.name]);
  const change = (process: string) => location.assign(runLink(run.name, context.path[2], { process }));
  return (
    options.length > 1 &&
    select("Process", [["", "All processes"], ...options], context.query.get("process") ?? "", change)
  );
}

function columnsFor(kernels: boolean, rows: TableRow[]): Column<TableRow>[] {
  const whole = Math.max(1, sum(rows.map((row) => (row.async ? 0 : row.self_ns))));
  const shareOf = (row: TableRow): number => (row.async ? -1 : row.self_ns / whole);
  const own: Column<TableRow>[] = kernels
    ? [numberColumn("Total", (row) => row.total_ns, duration)]
    : [numberColumn("Self", (row) => row.self_ns, duration), numberColumn("Total", (row) => row.total_ns, duration)];
  const last: Column<TableRow> = kernels
    ? {
        title: "Launched by",
        width: "minmax(140px, 1fr)",
        key: (row) => row.launched_by,
        cell: (row) => row.launched_by,
      }
    : numberColumn(
        "On device",
        (row) => row.device_ns,
        (time) => time > 0 && duration(time),
        "112px",
      );
  return [
    ...nameColumns<TableRow>(),
    numberColumn(
      "Share",
      shareOf,
      (part) => (part < 0 ? h("span", "muted", "async") : meter(part, share(part))),
      "150px",
    ),
    ...own,
    numberColumn("Calls", (row) => row.calls, count),
    numberColumn("Mean", (row) => row.total_ns / row.calls, duration),
    numberColumn("Longest", (row) => row.max_ns, duration),
    last,
  ];
}

async function showTable(host: HTMLElement, context: Context, run: Run, kernels: boolean): Promise<void> {
  const path = runPath(run.name, kernels ? "kernels" : "operators");
  const process = context.query.get("process");
  const { rows, left_out: leftOut } = await get<{ rows: TableRow[]; left_out: number }>(
    path,
    { process },
    context.signal,
  );
  let sort = context.query.get("sort") ?? (kernels ? "-Total" : "-Self");
  const nothing = kernels
    ? emptyState("No work on a device", "None ran during this capture, or no device's source was recording.")
    : emptyState("Nothing was recorded on the host");
  const table = new Table<TableRow>({
    label: kernels ? "Kernels" : "Operators",
    columns: columnsFor(kernels, rows),
    sort,
    onSort: (chosen) => {
      sort = chosen;
      remember(context, { process, sort, filter: search.value });
    },
    onPick: (row) => location.assign(timelineLink(run.name, { process: row.max_process, name: row.name })),
    empty: () => (rows.length > 0 ? emptyState("No name matches") : nothing),
  });
  const filter = (text: string): void => {
    remember(context, { process, sort, filter: text });
    table.setRows(
      rows.filter((row) => `${row.name} ${row.kind} ${row.launched_by}`.toLowerCase().includes(text.toLowerCase())),
    );
  };
  const search = searchBox("Filter", context.query.get("filter") ?? "", filter);
  const hint = h("span", "muted", `${count(rows.length, "name")}. A row leads to its longest call.`);
  const toolbar = h(
    "div",
    "toolbar",
    search,
    processChoice(run, context),
    hint,
    spacer(),
    downloadLink(withQuery(path, { process, format: "csv" }), "CSV"),
  );
  const cut =
    leftOut > 0 &&
    notice(
      "info",
      `${count(leftOut, "row")} with the least time are left out. \`fleetprof summary --json\` has them all.`,
    );
  fill(host, h("div", "page full", cut, h("div", "card grow", toolbar, table.element)));
  filter(search.value);
}

export function showKernels(host: HTMLElement, context: Context, run: Run): Promise<void> {
  return showTable(host, context, run, true);
}

export function showOperators(host: HTMLElement, context: Context, run: Run): Promise<void> {
  return showTable(host, context, run, false);
}
