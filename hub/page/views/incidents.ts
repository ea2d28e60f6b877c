// The incidents of the logdir, under the rules that raise them.
import { get, poll } from "../api";
import { ago, count, date, duration, processes } from "../format";
import { button, type Child, card, fill, h, refill, spacer } from "../parts/dom";
import { emptyState, faultSlot, loadingState, notice } from "../parts/feedback";
import { icon } from "../parts/icons";
import { type Context, runLink } from "../route";
import type { Incident, IncidentList, Watch } from "../types";
import { CapturePanel } from "./capture_panel";
import { RulesCard } from "./rules";

const PAGE = 100;
// Whoever was saving it for this long has stopped.
const LONGEST_SAVE_MS = 30 * 60_000;

function stateOf({ state, written_unix_ms: written }: Incident): string {
  return state === "saving" && Date.now() - written > LONGEST_SAVE_MS ? "unfinished" : state;
}

function incidentRow(incident: Incident): HTMLElement {
  const [first] = incident.triggers;
  const when = first?.unix_ms ?? incident.written_unix_ms;
  const title = incident.finding?.text ?? (first ? `${first.process}: ${first.text}` : incident.run);
  const kinds = new Set(incident.triggers.map((trigger) => trigger.rule || trigger.kind));
  const more = incident.problem_count > 1 ? ` (and ${count(incident.problem_count - 1)} more)` : "";
  const state = stateOf(incident);
  return h(
    "tr",
    "",
    h(
      "td",
      "",
      h("a", { className: "run-name", href: runLink(incident.run, "timeline") }, title),
      [...kinds].map((kind) => h("span", kind === "crash" ? "chip urgent" : "chip", kind)),
      incident.finding && h("div", "muted", incident.finding.evidence),
      incident.problems[0] && h("div", "problem", icon("alert"), incident.problems[0] + more),
    ),
    h("td", { title: date(when) }, ago(when)),
    h("td", "", h("span", "chip", incident.job || incident.host)),
    h("td", "", h("span", `status ${state}`, state)),
    h(
      "td",
      { className: "numeric", title: incident.triggers.map(({ process, text }) => `${process}: ${text}`).join("\n") },
      count(incident.trigger_count),
    ),
    h("td", "numeric", count(incident.traces)),
    h("td", "numeric", duration(incident.duration_ns)),
  );
}

function noIncidents(watch: Watch | null): HTMLElement {
  return watch
    ? emptyState(
        "No incidents yet",
        "When a trigger fires, the same moment is saved from every peer of its job, and appears here.",
      )
    : emptyState(
        "No incidents",
        "This hub does not watch for triggers. It lists those that another hub saves here, or this command:",
        h("code", "", "fleetprof watch TARGET --logdir DIR"),
      );
}

function watchChips(watch: Watch | null): Child {
  return (
    watch && [
      h("span", watch.watched > 0 ? "chip good" : "chip warning", `Watching ${processes(watch.watched)}`),
      watch.suppressed > 0 &&
        h(
          "span",
          { className: "chip", title: "They came too soon after another" },
          `${count(watch.suppressed, "trigger")} suppressed`,
        ),
      watch.discarded > 0 &&
        h(
          "span",
          { className: "chip warning", title: "Nobody collected them in time" },
          `${count(watch.discarded, "snapshot")} discarded`,
        ),
    ]
  );
}

/** The last troubles, for as long as something is out of reach, and else for a few minutes. */
function troubles(watch: Watch | null): Child {
  const [first, ...rest] = watch?.troubles ?? [];
  if (!watch || !first || (watch.unreachable === 0 && Date.now() - first.unix_ms > 5 * 60_000)) return null;
  const line = ({ unix_ms: time, message }: typeof first) => h("div", "", `${date(time)}: ${message}`);
  return notice(
    watch.unreachable > 0 ? "warning" : "info",
    watch.unreachable > 0 && h("strong", "", `${count(watch.unreachable)} cannot be watched now.`),
    line(first),
    rest.length > 0 && h("details", "", h("summary", "", `${count(rest.length)} earlier`), rest.map(line)),
  );
}

export function showIncidents(main: HTMLElement, context: Context): void {
  let limit = PAGE;
  let shown = "";
  const title = h("h1", "", "Incidents");
  const heading = h("div", "heading", title);
  const notices = h("div", "slot");
  const list = h("div", "", loadingState("Reading the logdir"));
  const showMore = (): void => {
    limit += 5 * PAGE;
    hurry();
  };
  const refresh = async (): Promise<void> => {
    const found = await get<IncidentList>("api/incidents", { limit }, context.signal);
    const look = JSON.stringify([found, Math.floor(Date.now() / 60_000)]);
    if (look === shown) return;
    shown = look;
    const tally = h("span", { className: "muted", role: "status" }, count(found.total, "incident"));
    fill(heading, title, tally, watchChips(found.watch), spacer());
    fill(notices, troubles(found.watch));
    if (found.incidents.length === 0) return fill(list, noIncidents(found.watch));
    const headings = ["What happened", "When", "Job", "State", "Triggers", "Traces", "Window"].map((text, i) =>
      h("th", i > 3 ? "numeric" : "", text),
    );
    refill(
      list,
      h("table", "list", h("thead", "", h("tr", "", headings)), h("tbody", "", found.incidents.map(incidentRow))),
      found.total > found.incidents.length &&
        h("div", "toolbar", button({ label: `Show more of the ${count(found.total)}` }, showMore)),
    );
  };
  const [fault, showFault] = faultSlot();
  const hurry = poll(context.signal, 1500, refresh, showFault);
  const panel = context.hub.targets.length > 0 ? new CapturePanel(context, () => {}) : null;
  const rules = panel && new RulesCard(context, (capture) => panel.follow(capture));
  const saved = card("Saved", null, list);
  fill(main, h("div", "page", heading, fault, notices, rules?.element, panel?.element, saved));
}
