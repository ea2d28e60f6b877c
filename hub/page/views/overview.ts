// A run's first page: what stands out, and how far the figures can be trusted.
import { get, runPath } from "../api";
import { count, duration, largest, median, processes, share, signed, sum } from "../format";
import { type Child, card, fill, h } from "../parts/dom";
import { emptyState, notice } from "../parts/feedback";
import { icon } from "../parts/icons";
import { numberColumn, Table } from "../parts/table";
import { type Context, timelineLink } from "../route";
import type { Finding, Overview, Process, Run, Summary } from "../types";
import { deviceTimeCard } from "./device_time";
import { heatMapCard } from "./heat_map";

const URGENT = new Set(["delay", "straggler", "events_lost", "empty", "stuck", "stuck_peers", "gil_held"]);
const NOTABLE = new Set([
  "slow_step",
  "device_idle",
  "exposed_communication",
  "exposed_copies",
  "data_loading",
  "throttled",
]);
const LOSSES_SHOWN = 3;

/** Null if the recorder cannot tell. */
function lostEvents({ report }: Summary): number | null {
  if (!report || report.sources.some((source) => source.dropped === null)) return null;
  return sum(report.sources.map((source) => (source.dropped ?? 0) + source.rejected + source.overwritten));
}

function tile(title: string, value: string, note: string, tone = ""): HTMLElement {
  return h(
    "div",
    { className: `card tile ${tone}`, role: "group", ariaLabel: title },
    h("span", "muted", title),
    h("strong", "", value),
    h("span", "muted", note),
  );
}

function lossTile(summaries: Summary[]): HTMLElement {
  const counts = summaries.map(lostEvents);
  const lost = sum(counts.map((events) => events ?? 0));
  const unknown = counts.filter((events) => events === null).length;
  if (lost > 0)
    return tile(
      "Lost events",
      count(lost) + (unknown > 0 ? " or more" : ""),
      "The figures cover only part of the work",
      "warning",
    );
  return unknown > 0
    ? tile("Lost events", "Unknown", `Not counted for ${processes(unknown)}`)
    : tile("Lost events", "None", "Every event is accounted for");
}

function clockTile(run: Run): HTMLElement {
  const errors = run.processes.flatMap((process) => process.clock_error_ns ?? []);
  const hosts = new Set(run.processes.map((process) => process.host));
  if (run.aligned_by_start)
    return tile("Clock error", "Not aligned", "They ran hours apart, so each begins at 0", "warning");
  const measured = errors.length === run.processes.length;
  if (measured && largest(errors) > 0)
    return tile("Clock error", `± ${duration(largest(errors))}`, "At most, after alignment");
  if (measured || run.processes.length === 1 || (hosts.size === 1 && !hosts.has("")))
    return tile("Clock error", "None", "All ran on one clock");
  return tile("Clock error", "Unknown", "The hosts' clocks were not measured", "warning");
}

function tiles(run: Run, { summaries }: Overview): HTMLElement {
  const steps = summaries.flatMap((summary) => summary.steps.slice(0, 1));
  const devices = summaries.flatMap((summary) => summary.devices);
  const span = sum(devices.map((device) => device.span_ns));
  return h(
    "div",
    "tiles",
    tile("Events", count(sum(summaries.map((summary) => summary.events))), `Over ${duration(run.duration_ns)}`),
    steps.length > 0 &&
      tile(
        "Usual step",
        duration(median(steps.map((step) => step.p50_ns))),
        `The slowest takes ${duration(largest(steps.map((step) => step.max_ns)))}`,
      ),
    span > 0 &&
      tile(
        "Devices busy",
        share(1 - sum(devices.map((device) => device.idle_ns)) / span),
        `Across ${count(devices.length, "device")}`,
      ),
    lossTile(summaries),
    clockTile(run),
  );
}

/** It names its process itself. */
function isAboutOne({ id }: Finding): boolean {
  return id === "straggler" || id === "delay";
}

export function findingItem(run: Run, finding: Finding, action = "Timeline"): HTMLElement {
  const tone = URGENT.has(finding.id) ? "urgent" : NOTABLE.has(finding.id) ? "notable" : "";
  const others = finding.other_processes > 0 ? ` · also ${count(finding.other_processes, "other")}` : "";
  const who =
    run.processes.length > 1 && !isAboutOne(finding) && `${run.processes[finding.where.process]?.name}${others}`;
  const text = h(
    "span",
    "",
    h("strong", "", finding.text),
    who && h("span", "chip", who),
    h("div", "muted", finding.evidence),
  );
  return h(
    "li",
    "",
    h(
      "a",
      { className: `finding ${tone}`, href: timelineLink(run.name, finding.where) },
      text,
      h("span", "go", action, icon("arrow")),
    ),
  );
}

function findingsCard(run: Run, { findings, stragglers, stragglers_error: error }: Overview): HTMLElement {
  const verdict = stragglers
    ? `No ${findings[0]?.id === "delay" ? "lasting " : ""}straggler among ${processes(stragglers.processes.length)}`
    : `Not compared: ${error}`;
  return card(
    "Findings",
    run.processes.length > 1 && !findings.some(({ id }) => id === "straggler") && h("span", "muted", verdict),
    findings.length > 0
      ? h(
          "ol",
          "findings",
          findings.map((finding) => findingItem(run, finding)),
        )
      : emptyState("Nothing stands out"),
  );
}

function processesCard(run: Run, { summaries, stragglers }: Overview): HTMLElement {
  const verdicts = new Map(stragglers?.processes.map((process) => [process.name, process]));
  const rows = run.processes.map((process, place) => ({ ...process, place, summary: summaries[place] as Summary }));
  const delayCell = ({ name }: Process): Child => {
    const found = verdicts.get(name);
    return (
      found && [
        found.verdict !== "normal" && h("span", found.verdict === "straggler" ? "chip urgent" : "chip", found.verdict),
        signed(found.delay, share),
      ]
    );
  };
  const table = new Table<(typeof rows)[number]>({
    label: "Processes",
    columns: [
      { title: "Process", width: "minmax(130px, 1fr)", key: (row) => row.place, cell: (row) => row.name },
      { title: "Host", width: "minmax(110px, 1fr)", key: (row) => row.host, cell: (row) => row.host },
      { title: "Command", width: "minmax(110px, 1.4fr)", cell: (row) => row.command || row.file },
      numberColumn("Events", (row) => row.events, count),
      numberColumn(
        "Usual step",
        (row) => row.summary.steps[0]?.p50_ns ?? 0,
        (time) => time > 0 && duration(time),
        "112px",
      ),
      {
        title: stragglers?.method === "collectives" ? "Others wait" : "Slower by",
        width: "160px",
        numeric: true,
        key: (row) => verdicts.get(row.name)?.delay ?? -1,
        cell: delayCell,
      },
      numberColumn(
        "Lost",
        (row) => lostEvents(row.summary) ?? -1,
        (lost) => (lost < 0 ? h("span", "muted", "unknown") : count(lost)),
      ),
      numberColumn(
        "Clock error",
        (row) => row.clock_error_ns ?? -1,
        (error) => (error < 0 ? h("span", "muted", "unknown") : `± ${duration(error)}`),
        "116px",
      ),
    ],
    onPick: (row) => location.assign(timelineLink(run.name, { process: row.place })),
  });
  table.setRows(rows);
  return card("Processes", null, table.element);
}

/** Each sentence once, with those that it is true of. */
function lossNotices(run: Run, { summaries, stragglers }: Overview): Child {
  const sentences = new Map<string, string[]>();
  summaries.forEach((summary, place) => {
    for (const loss of summary.losses)
      sentences.set(loss, [...(sentences.get(loss) ?? []), run.processes[place]?.name ?? ""]);
  });
  const lines = [...sentences].map(
    ([loss, names]) => `${names.length > 3 ? processes(names.length) : names.join(", ")}: ${loss}`,
  );
  if (run.summarised_count > 0) {
    lines.unshift(
      `${processes(run.summarised_count)} gave only a summary and no trace, so these pages leave them out.`,
    );
  }
  const all = [...lines, ...(stragglers?.warnings ?? [])].map((line) => h("div", "", line));
  const rest =
    all.length > LOSSES_SHOWN &&
    h("details", "", h("summary", "", `${count(all.length - LOSSES_SHOWN)} more`), all.slice(LOSSES_SHOWN));
  return all.length > 0 && notice("warning", all.slice(0, LOSSES_SHOWN), rest);
}

export async function showOverview(host: HTMLElement, context: Context, run: Run): Promise<void> {
  const overview = await get<Overview>(runPath(run.name, "overview"), {}, context.signal);
  const charts = [
    overview.heat_map && heatMapCard(run, overview.heat_map, context.signal),
    deviceTimeCard(run, overview.summaries),
  ];
  fill(
    host,
    h(
      "div",
      "page",
      findingsCard(run, overview),
      tiles(run, overview),
      lossNotices(run, overview),
      h("div", "charts", charts),
      processesCard(run, overview),
    ),
  );
}
