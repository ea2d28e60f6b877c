// The runs of the logdir.
import { get, poll, runPath } from "../api";
import { ago, bytes, count, date, period } from "../format";
import { button, type Child, fill, h, refill, searchBox, spacer } from "../parts/dom";
import { emptyState, faultSlot, loadingState } from "../parts/feedback";
import { icon } from "../parts/icons";
import { type Context, remember, runLink } from "../route";
import type { RunList, RunRow, Settings } from "../types";
import { editButtons, labelChips } from "./run_actions";
import { Uploader } from "./upload";

const PAGE = 100;

export function originOf(run: RunRow): string {
  const hosts = run.host_count > 2 ? count(run.host_count, "host") : run.hosts.join(", ");
  return [run.jobs.join(", "), run.commands[0], hosts].filter(Boolean).join(" · ") || (run.first_file ?? "");
}

function runRow(run: RunRow, context: Context, onChange: () => void): HTMLElement {
  const more = run.problem_count > 1 ? ` (and ${count(run.problem_count - 1)} more)` : "";
  const download = { className: "button quiet square", href: runPath(run.name, "archive"), download: "" };
  return h(
    "tr",
    "",
    h(
      "td",
      "",
      h("a", { className: "run-name", href: runLink(run.name, run.has_triggers ? "timeline" : "") }, run.name),
      run.has_triggers && h("span", "chip urgent", "triggered"),
      !context.isOperator && run.pinned && h("span", "chip", "pinned"),
      labelChips(run),
      run.lost_events > 0 && h("span", "chip warning", `${count(run.lost_events, "event")} lost`),
      h("div", "muted", originOf(run)),
      run.problems[0] && h("div", "problem", icon("alert"), run.problems[0] + more),
    ),
    h("td", { title: date(run.modified_unix_ms) }, ago(run.modified_unix_ms)),
    h("td", "numeric", count(run.process_count)),
    h("td", "numeric", run.recorded_events > 0 ? count(run.recorded_events) : h("span", "muted", "–")),
    h("td", "numeric", bytes(run.bytes)),
    h(
      "td",
      "numeric",
      h("a", { ...download, title: "Download", ariaLabel: "Download" }, icon("download")),
      context.isOperator && editButtons(run, onChange, onChange),
    ),
  );
}

function retentionNote({ keep_age_s: age, keep_bytes: size }: Settings): Child {
  const limits = [age !== null && `for ${period(age)}`, size !== null && `up to ${bytes(size)}`].filter(Boolean);
  return limits.length > 0 && h("span", "chip", `Unpinned captures are kept ${limits.join(" and ")}`);
}

function noRuns(context: Context): HTMLElement {
  return emptyState(
    "No runs yet",
    context.hub.targets.length > 0 && [h("a", { href: "#/fleet" }, "Capture the fleet"), ", and the run appears here."],
    `So does whatever fleetprof or XProf writes into ${context.hub.logdir}.`,
    context.isOperator && "Or drop traces from PyTorch, JAX or TensorFlow onto this page.",
  );
}

export function showRuns(main: HTMLElement, context: Context): void {
  let limit = PAGE;
  let shown = "";
  const tally = h("span", { className: "muted", role: "status" });
  const list = h("div", "card", loadingState("Reading the logdir"));
  const search = searchBox("Search names, labels, jobs and hosts", context.query.get("search") ?? "", (text) => {
    remember(context, { search: text });
    hurry();
  });
  const showMore = (): void => {
    limit += 5 * PAGE;
    hurry();
  };
  const refresh = async (): Promise<void> => {
    const found = await get<RunList>("api/runs", { search: search.value.trim(), limit }, context.signal);
    const look = JSON.stringify([found, found.runs.map((run) => ago(run.modified_unix_ms))]);
    if (look === shown) return;
    shown = look;
    tally.textContent = `${count(found.total, "run")} · ${bytes(found.bytes)}`;
    if (found.runs.length === 0) return fill(list, found.total === 0 ? noRuns(context) : emptyState("No run matches"));
    const headings = ["Run", "Written", "Processes", "Events", "Size", ""].map((title, i) =>
      h("th", i > 1 ? "numeric" : "", title),
    );
    refill(
      list,
      h(
        "table",
        "list",
        h("thead", "", h("tr", "", headings)),
        h(
          "tbody",
          "",
          found.runs.map((run) => runRow(run, context, hurry)),
        ),
      ),
      found.matches > found.runs.length &&
        h("div", "toolbar", button({ label: `Show more of the ${count(found.matches)}` }, showMore)),
    );
  };
  const [fault, showFault] = faultSlot();
  const hurry = poll(context.signal, 2000, refresh, showFault);
  const uploader = new Uploader(context, hurry);
  if (context.isOperator) uploader.acceptDrops(main);
  const upload = context.isOperator && [
    uploader.picker,
    button({ label: "Upload traces", icon: "upload" }, () => uploader.picker.click()),
  ];
  const heading = h("div", "heading", h("h1", "", "Runs"), tally, retentionNote(context.hub), spacer(), search, upload);
  fill(main, h("div", "page", heading, fault, uploader.element, list));
}
