// One run: its heading, its tabs, and the wait while it is indexed.
import { get, poll, runPath, send } from "../api";
import { ago, count, date, duration, processes, share } from "../format";
import { button, type Child, fill, h, refill, spacer } from "../parts/dom";
import { attempt, emptyState, errorState, faultSlot, loadingState, notice } from "../parts/feedback";
import { type Context, reloadView, runLink, timelineLink } from "../route";
import { showTimeline } from "../timeline/timeline";
import type { Overview, Run } from "../types";
import { showComparison } from "./comparison";
import { showFlame } from "./flame";
import { findingItem, showOverview } from "./overview";
import { editButtons, labelChips, showExport } from "./run_actions";
import { originOf } from "./runs";
import { showKernels, showOperators } from "./tables";

type Tab = (host: HTMLElement, context: Context, run: Run) => Promise<void>;

/** A run with triggers has their findings above its timeline, which opens on the first unless the URL names a place. */
async function showTimelineWithDelays(host: HTMLElement, context: Context, run: Run): Promise<void> {
  if (!run.has_triggers) return showTimeline(host, context, run);
  const { findings } = await get<Overview>(runPath(run.name, "overview"), {}, context.signal);
  const delays = findings.filter((finding) => finding.id === "delay");
  const below = h("div", "tab");
  const items = delays.map((delay) => findingItem(run, delay, "Show"));
  fill(host, items.length > 0 && h("ol", { className: "findings delays", ariaLabel: "Findings" }, items), below);
  const place = delays[0] && context.query.size === 0 && timelineLink(run.name, delays[0].where).split("?")[1];
  return showTimeline(below, place ? { ...context, query: new URLSearchParams(place) } : context, run);
}

const TABS: [id: string, title: string, show: Tab][] = [
  ["", "Overview", showOverview],
  ["timeline", "Timeline", showTimelineWithDelays],
  ["kernels", "Kernels", showKernels],
  ["operators", "Operators", showOperators],
  ["flame", "Flame graph", showFlame],
  ["compare", "Compare", showComparison],
];

function heading(run: Run, context: Context, onChange: () => void): Child {
  const facts = [
    ago(run.modified_unix_ms),
    processes(run.processes.length || run.process_count),
    run.duration_ns > 0 && duration(run.duration_ns),
    originOf(run),
  ];
  return [
    h("h1", "", run.name),
    labelChips(run),
    h("span", { className: "muted cut", title: date(run.modified_unix_ms) }, facts.filter(Boolean).join(" · ")),
    spacer(),
    context.isOperator && editButtons(run, onChange, () => location.assign("#/runs")),
    button({ label: "Export", icon: "download", name: "export" }, () => showExport(run)),
  ];
}

function problems(run: Run, context: Context): Child {
  const retry = () => attempt(() => send("DELETE", runPath(run.name, "index")).then(reloadView));
  const [first, ...rest] = run.problems;
  if (!first) return null;
  const others = h(
    "details",
    "",
    h("summary", "", `${count(run.problem_count - 1)} more`),
    rest.map((problem) => h("div", "", problem)),
  );
  const box = notice(
    run.state === "ready" && run.processes.length === 0 ? "error" : "warning",
    first,
    rest.length > 0 && others,
  );
  if (context.isOperator) box.append(spacer(), button({ label: "Read again", quiet: true }, retry));
  return box;
}

function waiting(run: Run): HTMLElement {
  if (run.state === "analysing" && run.has_triggers) return emptyState("Analysing", h("progress"));
  if (run.state === "analysing") {
    return emptyState("Analysing", h("progress"), [
      h("a", { href: runLink(run.name, "timeline") }, "The timeline"),
      " is ready already.",
    ]);
  }
  const bar = h("progress", { max: 1, value: run.progress, ariaLabel: "Indexing" });
  return emptyState(
    `Indexing: ${share(run.progress)}`,
    bar,
    "This happens once. From then on the run opens at once, whatever its size.",
  );
}

export async function showRun(main: HTMLElement, context: Context, name: string): Promise<void> {
  const tab = context.path[2] ?? "";
  const show = TABS.find(([id]) => id === tab)?.[2];
  if (!show) throw new Error(`A run has no page '${tab}'.`);
  const [top, notices, host] = [h("div", "heading"), h("div", "slot"), h("div", "tab", loadingState("Opening"))];
  const [fault, showFault] = faultSlot();
  const links = TABS.map(([id, title]) =>
    h("a", { href: runLink(name, id), ariaCurrent: id === tab ? "page" : null }, title),
  );
  fill(top, h("h1", "", name));
  fill(
    main,
    h("div", "run", h("div", "run-top", top, h("nav", { ariaLabel: "Views of the run" }, links)), fault, notices, host),
  );

  const until = tab === "timeline" ? "timeline" : "ready";
  const fetchRun = (wait: number, what = until) =>
    get<Run>(runPath(name), { until: what, wait_ms: wait }, context.signal);
  let shown = "";
  const describe = (run: Run, onChange: () => void, stale = false): void => {
    const look = JSON.stringify([
      run.labels,
      run.pinned,
      run.problems,
      run.duration_ns,
      ago(run.modified_unix_ms),
      stale,
    ]);
    if (look === shown) return;
    shown = look;
    refill(top, heading(run, context, onChange));
    fill(
      notices,
      stale && notice("info", "This run's files have changed. ", button({ label: "Show them" }, reloadView)),
      problems(run, context),
    );
  };
  let run = await fetchRun(150);
  while (run.state === "indexing" || (run.state === "analysing" && (until === "ready" || run.has_triggers))) {
    describe(run, reloadView);
    fill(host, waiting(run));
    run = await fetchRun(400, run.has_triggers ? "ready" : until);
  }
  const opened = run;
  let hurry = (): void => {};
  shown = "";
  describe(opened, () => hurry());
  if (opened.processes.length === 0) {
    fill(host, emptyState("There is nothing to show", "None of this run's traces could be read."));
  } else {
    await show(host, context, opened).catch((error: unknown) => fill(host, errorState(error)));
  }
  const refresh = async (): Promise<void> => {
    const now = await fetchRun(0);
    describe(now, hurry, now.revision !== opened.revision);
  };
  hurry = poll(context.signal, 5000, refresh, showFault);
}
