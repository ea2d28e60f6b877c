// What changed between another run and this one.
import { ApiError, get, runPath } from "../api";
import { ago, duration, largest, share, signed } from "../format";
import { fill, h, select } from "../parts/dom";
import { emptyState, errorState, loadingState, notice } from "../parts/feedback";
import { nameColumns, numberColumn, Table } from "../parts/table";
import { type Context, runLink, timelineLink } from "../route";
import type { Comparison, Run, RunList } from "../types";

type Row = Comparison["changes"][number];

const SUBJECTS = { step: "A step", call: "The same calls", trace: "The whole trace" };
const TONES = { slower: "urgent", faster: "good", uncertain: "warning", noise: "" };

function headline({ per, whole }: Comparison): HTMLElement {
  const size =
    whole.before_ns > 0 ? share(Math.abs(whole.effect_ns) / whole.before_ns) : duration(Math.abs(whole.effect_ns));
  const takes = `${SUBJECTS[per]} ${per === "call" ? "take" : "takes"}`;
  const text = {
    slower: `${takes} ${size} longer.`,
    faster: `${takes} ${size} less time.`,
    noise: `${takes} as long as before, within the noise.`,
    uncertain: `${takes} ${size} ${whole.effect_ns > 0 ? "more" : "less"} time, but there are too few samples to be sure.`,
  }[whole.verdict];
  const margin = whole.margin_ns === null ? "" : ` ± ${duration(whole.margin_ns)}`;
  const figures = `${duration(whole.before_ns)} before, ${duration(whole.after_ns)} now: ${signed(whole.effect_ns, duration)}${margin}`;
  return h("div", `finding ${TONES[whole.verdict]}`, h("span", "", h("strong", "", text), h("div", "muted", figures)));
}

function changesTable(run: Run, changes: Row[]): HTMLElement {
  const most = Math.max(1, largest(changes.map((change) => Math.abs(change.effect_ns))));
  const bar = (row: Row) =>
    h(
      "span",
      `balance ${row.effect_ns > 0 ? "rises" : "falls"} ${row.verdict}`,
      h("i", { style: { width: `${(50 * Math.abs(row.effect_ns)) / most}%` } }),
    );
  const table = new Table<Row>({
    label: "Changes",
    columns: [
      ...nameColumns<Row>(),
      numberColumn("Before", (row) => row.before_ns, duration),
      numberColumn("Now", (row) => row.after_ns, duration),
      numberColumn(
        "Change",
        (row) => row.effect_ns,
        (effect) => signed(effect, duration),
      ),
      { title: "Effect", width: "170px", cell: bar },
      numberColumn(
        "Noise",
        (row) => row.margin_ns ?? -1,
        (margin) => margin >= 0 && `± ${duration(margin)}`,
      ),
      {
        title: "Verdict",
        width: "110px",
        key: (row) => row.verdict,
        cell: (row) => h("span", `chip ${TONES[row.verdict]}`, row.verdict),
      },
    ],
    onPick: (row) => location.assign(timelineLink(run.name, { name: row.name })),
    empty: () => emptyState("No name's time changed"),
  });
  table.setRows(changes);
  return table.element;
}

/** Asks again for as long as the other run is being indexed. */
async function fetchComparison(run: Run, before: string, per: string, signal: AbortSignal): Promise<Comparison> {
  for (;;) {
    const other = await get<Run>(runPath(before), { wait_ms: 2000 }, signal);
    if (other.state === "ready") return get<Comparison>(runPath(run.name, "comparison"), { before, per }, signal);
  }
}

export async function showComparison(host: HTMLElement, context: Context, run: Run): Promise<void> {
  const [before, per] = [context.query.get("before") ?? "", context.query.get("per") ?? ""];
  const { runs } = await get<RunList>("api/runs", { limit: 1000 }, context.signal);
  const others = runs
    .filter((other) => other.name !== run.name)
    .map((other): [string, string] => [
      other.name,
      [other.name, ...other.labels, ago(other.modified_unix_ms)].join(" · "),
    ]);
  if (others.length === 0)
    return fill(host, emptyState("There is no other run", "Capture or upload another, and compare the two here."));
  const go = (query: Record<string, string>) =>
    location.assign(runLink(run.name, "compare", { before, per, ...query }));
  const bases: [string, string][] = [
    ["", "By step, or else by call"],
    ["step", "Time for each step"],
    ["call", "Time for each call"],
    ["trace", "Time in all"],
  ];
  const toolbar = h(
    "div",
    "toolbar",
    "Compare with",
    select("The run before", [["", "Choose a run"], ...others], before, (name) => go({ before: name })),
    select("Basis", bases, per, (basis) => go({ per: basis })),
  );
  const body = h("div", "card grow");
  fill(host, h("div", "page full", body));
  if (!before)
    return fill(
      body,
      toolbar,
      emptyState(
        "Choose the run from before",
        "Each name's self time is compared, and changes within the noise are told from real ones.",
      ),
    );
  fill(body, toolbar, loadingState(`Reading ${before}`));
  try {
    const comparison = await fetchComparison(run, before, per, context.signal);
    const missing =
      comparison.missing[0] && notice("warning", `Not compared: ${comparison.missing.slice(0, 3).join("; ")}`);
    fill(body, toolbar, missing, headline(comparison), changesTable(run, comparison.changes));
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    fill(body, toolbar, errorState(error));
  }
}
