// The live processes, of which the user picks some to capture.
import { get, poll } from "../api";
import { count, period, processes } from "../format";
import { fill, h, searchBox, spacer } from "../parts/dom";
import { emptyState, faultSlot, loadingState } from "../parts/feedback";
import { type Column, Table } from "../parts/table";
import { type Context, remember } from "../route";
import type { Fleet, LiveProcess } from "../types";
import { CaptureForm } from "./capture_form";
import { CapturePanel } from "./capture_panel";

interface Row extends LiveProcess {
  /** KEY=VALUE for each of its properties, in lower case and between spaces. */
  text: string;
}

const STATES = { idle: "Idle", recording: "Recording", uncollected: "Holds a trace", unreachable: "Unreachable" };
const PLATFORMS: Record<string, string> = { cupti: "CUDA", opencl: "OpenCL", level_zero: "Level Zero" };

function labelsOf(process: LiveProcess): string[] {
  return Object.entries(process.labels).map(([key, value]) => `${key}=${value}`);
}

function toRow(process: LiveProcess): Row {
  const { name, host, pid, rank, job, command, state, devices } = process;
  const fields = `host=${host} pid=${pid ?? ""} rank=${rank ?? ""} job=${job} state=${state}`;
  return {
    ...process,
    text: ` ${[name, command, fields, ...Object.entries(devices).flat(), ...labelsOf(process)].join(" ")} `.toLowerCase(),
  };
}

/** A word is looked for anywhere, KEY=VALUE must match whole, and a leading minus sign excludes. */
function makeFilter(text: string): (row: Row) => boolean {
  const terms = text.toLowerCase().split(/\s+/).filter(Boolean);
  const tests = terms.map((term) => {
    const excludes = term.length > 1 && term.startsWith("-");
    const word = excludes ? term.slice(1) : term;
    const sought = /=./.test(word) ? ` ${word} ` : word;
    return (row: Row) => row.text.includes(sought) !== excludes;
  });
  return (row) => tests.every((test) => test(row));
}

function stateCell(row: Row): HTMLElement {
  const title = row.state === "unreachable" ? row.detail : row.detail && `Started by ${row.detail}`;
  return h("span", { className: `status ${row.state}`, title }, STATES[row.state]);
}

const COLUMNS: Column<Row>[] = [
  { title: "State", width: "128px", key: (row) => row.state, cell: stateCell },
  {
    title: "Host",
    width: "minmax(130px, 1.2fr)",
    key: (row) => row.host || row.name,
    cell: (row) => row.host || row.name,
  },
  { title: "Rank", width: "68px", key: (row) => row.rank ?? Number.MAX_VALUE, cell: (row) => String(row.rank ?? "") },
  { title: "PID", width: "84px", key: (row) => row.pid ?? 0, cell: (row) => h("span", "muted", String(row.pid ?? "")) },
  { title: "Job", width: "minmax(90px, 0.8fr)", key: (row) => row.job, cell: (row) => row.job },
  {
    title: "Command",
    width: "minmax(160px, 2fr)",
    key: (row) => row.command,
    cell: (row) =>
      row.state === "unreachable" ? h("span", { className: "bad", title: row.detail }, row.detail) : row.command,
  },
  {
    title: "Devices",
    width: "minmax(120px, 0.8fr)",
    key: (row) => Object.keys(row.devices).join(),
    cell: (row) =>
      Object.entries(row.devices).map(([source, title]) =>
        h("span", { className: "chip", title }, PLATFORMS[source] ?? source),
      ),
  },
  {
    title: "Labels",
    width: "minmax(160px, 2fr)",
    cell: (row) =>
      h(
        "span",
        { title: labelsOf(row).join("\n") },
        labelsOf(row).map((label) => h("span", "chip", label)),
      ),
  },
];

class FleetView {
  private all: Row[] = [];
  private revision = "";
  private readonly selected = new Set<string>();
  private anchor = 0;
  private readonly tally = h("span", { className: "muted", role: "status" });
  private readonly everything = h("input", { type: "checkbox", ariaLabel: "Select all that are shown" });
  private readonly search: HTMLInputElement;
  private readonly table: Table<Row>;
  private readonly form: CaptureForm;

  constructor(
    main: HTMLElement,
    private readonly context: Context,
  ) {
    this.search = searchBox("Filter: gpu-7, rank=3, -state=idle", context.query.get("filter") ?? "", () =>
      this.filter(),
    );
    const tick = (row: Row) =>
      h("input", { type: "checkbox", checked: this.selected.has(row.id), tabIndex: -1, ariaLabel: "Select" });
    this.table = new Table<Row>({
      label: "Processes",
      columns: [{ title: "Select", heading: this.everything, width: "40px", cell: tick }, ...COLUMNS],
      sort: "Host",
      isSelected: (row) => this.selected.has(row.id),
      onPick: (row, place, extend) => this.pick(row, place, extend),
      empty: () => this.emptyState(),
    });
    this.everything.onchange = () => {
      if (!this.everything.checked) this.selected.clear();
      this.select(this.table.rows, this.everything.checked);
    };
    const [fault, showFault] = faultSlot();
    const hurry = poll(context.signal, 1500, () => this.refresh(), showFault);
    const panel = new CapturePanel(context, hurry);
    this.form = new CaptureForm(context, (capture) => panel.follow(capture));
    const { every_s: every, sample } = context.hub;
    const schedule = every !== null && h("span", "chip", `Captures ${processes(sample ?? 1)} every ${period(every)}`);
    const heading = h("div", "heading", h("h1", "", "Fleet"), this.tally, schedule, spacer(), this.search);
    fill(
      main,
      h(
        "div",
        "page full",
        heading,
        fault,
        h("div", "card grow", this.form.element, this.table.element),
        panel.element,
      ),
    );
    this.filter();
  }

  private async refresh(): Promise<void> {
    const query = { known: this.revision, wait_ms: 2000 };
    const fleet = await get<Fleet>("api/fleet", query, this.context.signal);
    if (fleet.processes) {
      this.revision = fleet.revision;
      this.all = fleet.processes
        .map(toRow)
        .sort((a, b) => (a.rank ?? -1) - (b.rank ?? -1) || (a.pid ?? 0) - (b.pid ?? 0));
      this.form.setSources(fleet.sources ?? []);
      this.filter();
    }
    if (fleet.error) throw new Error(fleet.error);
  }

  private filter(): void {
    remember(this.context, { filter: this.search.value.trim() });
    this.table.setRows(this.all.filter(makeFilter(this.search.value)));
    const live = this.all.filter((row) => row.state !== "unreachable");
    const parts = [
      `${processes(live.length)} on ${count(new Set(live.map((row) => row.host)).size, "host")}`,
      live.length < this.all.length && `${count(this.all.length - live.length)} unreachable`,
      this.table.rows.length < this.all.length && `${count(this.table.rows.length)} shown`,
    ];
    this.tally.textContent = this.revision && parts.filter(Boolean).join(" · ");
    this.noteSelection();
  }

  private pick(row: Row, place: number, extend: boolean): void {
    const from = extend ? this.anchor : place;
    this.anchor = place;
    this.select(this.table.rows.slice(Math.min(from, place), Math.max(from, place) + 1), !this.selected.has(row.id));
  }

  private select(rows: Row[], selected: boolean): void {
    for (const { id } of rows) selected ? this.selected.add(id) : this.selected.delete(id);
    this.table.redraw();
    this.noteSelection();
  }

  /** What the filter hides is never captured. */
  private noteSelection(): void {
    const shown = this.table.rows;
    const chosen = shown.filter((row) => this.selected.has(row.id));
    this.everything.checked = chosen.length > 0 && chosen.length === shown.length;
    this.everything.indeterminate = this.selected.size > 0 && !this.everything.checked;
    // A choice whose processes have gone must not turn into a capture of all the others.
    const byHand = this.selected.size > 0;
    this.form.setProcesses(byHand ? chosen : shown.filter((row) => row.state !== "unreachable"), byHand);
  }

  private emptyState(): HTMLElement {
    if (!this.revision) return loadingState(`Asking ${this.context.hub.targets.join(", ")}`);
    if (this.all.length > 0)
      return emptyState("No process matches", "A word is looked for anywhere, and KEY=VALUE must match whole.");
    return emptyState(
      "No process has the agent yet",
      "Start one like this, and it appears here:",
      h("code", "", "fleetprof run -- python serve.py"),
    );
  }
}

export function showFleet(main: HTMLElement, context: Context): void {
  if (context.hub.targets.length > 0) {
    new FleetView(main, context);
    return;
  }
  const example = h("code", "", "fleetprof serve local --logdir logs");
  fill(
    main,
    emptyState(
      "This hub has no fleet",
      "It only dials the targets that it was started with. To capture from here, name some:",
      example,
    ),
  );
}
