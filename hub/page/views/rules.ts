// The flight recorders and trigger rules of the live processes, with a row for those of a job that are set alike.
import { get, poll, send } from "../api";
import { bytes, count, processes, sum } from "../format";
import { button, type Child, card, h, refill } from "../parts/dom";
import { attempt, emptyState, faultSlot, loadingState, showDialog, toast } from "../parts/feedback";
import type { Context } from "../route";
import type { Capture, Fleet, LiveProcess, Recorder } from "../types";
import { captureThePast, PAST_LABEL } from "./capture_form";

const ROWS_SHOWN = 8;

interface Group {
  name: string;
  recorder: Recorder;
  members: LiveProcess[];
}

interface Outcome {
  configured: number;
  failures: { name: string; error: string }[];
}

function time(nanoseconds: number): string {
  return nanoseconds % 1e9 === 0 ? `${nanoseconds / 1e9}s` : `${nanoseconds / 1e6}ms`;
}

/** As the API takes them. */
function settingsOf(recorder: Recorder): Record<string, string> {
  return {
    flight_recorder: recorder.bytes > 0 ? `${recorder.bytes / 2 ** 20}MiB` : "off",
    rules: recorder.rules.join("\n"),
    before: time(recorder.before_ns),
    after: time(recorder.after_ns),
    interval: time(recorder.interval_ns),
    overhead_limit: recorder.overhead_limit > 0 ? `${Number((100 * recorder.overhead_limit).toPrecision(6))}%` : "off",
  };
}

function groupsOf(all: LiveProcess[]): Group[] {
  const groups = new Map<string, Group>();
  for (const process of all) {
    const recorder = process.flight_recorder;
    if (!recorder) continue;
    const key = JSON.stringify([process.job, settingsOf(recorder)]);
    const group = groups.get(key) ?? { name: process.job || "No job", recorder, members: [] };
    group.members.push(process);
    groups.set(key, group);
  }
  return [...groups.values()].sort((a, b) => a.name.localeCompare(b.name));
}

function edit({ name, recorder, members }: Group, onChange: () => void): void {
  const before = settingsOf(recorder);
  const inputs = new Map<string, HTMLInputElement | HTMLTextAreaElement>();
  const field = (key: string, label: string, value = before[key]): HTMLElement => {
    const input =
      key === "rules"
        ? h("textarea", { value, rows: 4, spellcheck: false, placeholder: "step>3x+100ms" })
        : h("input", { type: "text", value, required: true, spellcheck: false });
    inputs.set(key, input);
    return h("label", "field", label, input);
  };
  // Only what was changed is sent, since a size that is sent resets a ring's sources.
  const save = async (): Promise<void> => {
    const changed = [...inputs].filter(([key, input]) => input.value.trim() !== before[key]);
    if (changed.length === 0) return;
    const lines = (text: string): string[] => text.split("\n").filter((line) => line.trim());
    const { configured, failures } = await send<Outcome>("POST", "api/rules", {
      processes: members.map((process) => process.id),
      ...Object.fromEntries(changed.map(([key, { value }]) => [key, key === "rules" ? lines(value) : value.trim()])),
    });
    onChange();
    if (failures[0])
      throw new Error(`It failed for ${processes(failures.length)}. ${failures[0].name}: ${failures[0].error}`);
    toast(`It is set for ${processes(configured)}.`);
  };
  const example = (rule: string, meaning: string): Child => [h("span", "code", rule), ` ${meaning}`];
  showDialog(
    `${name}: ${processes(members.length)}`,
    [
      field("rules", "Rules, one on each line"),
      h(
        "p",
        "muted",
        example("request>2s", "is a limit, "),
        example("step>3x", "a multiple of the running median, and "),
        example("step>30s:open", "a hang."),
      ),
      h(
        "div",
        "fields",
        field("before", "Keep before"),
        field("after", "Keep after"),
        field("interval", "At most one in"),
      ),
      h(
        "div",
        "fields",
        field("flight_recorder", "Flight recorder, or off", recorder.bytes > 0 ? undefined : "64MiB"),
        field("overhead_limit", "Its share of CPU time"),
      ),
      h("p", "muted", "Another size empties the ring. A process that restarts goes back to its own settings."),
    ],
    { label: "Save", run: save },
  );
}

export class RulesCard {
  readonly element: HTMLElement;
  private readonly body = h("div", "", loadingState("Asking the fleet"));
  private readonly hurry: () => void;
  private revision = "";
  private groups: Group[] = [];
  private showsAll = false;

  constructor(
    private readonly context: Context,
    private readonly onCapture: (capture: Capture) => void,
  ) {
    const [fault, showFault] = faultSlot();
    this.element = card("Rules", null, fault, this.body);
    this.hurry = poll(context.signal, 3000, () => this.refresh(), showFault);
  }

  private async refresh(): Promise<void> {
    const fleet = await get<Fleet>("api/fleet", { known: this.revision, wait_ms: 2000 }, this.context.signal);
    if (fleet.processes) {
      this.revision = fleet.revision;
      this.groups = groupsOf(fleet.processes);
      this.show();
    }
    if (fleet.error) throw new Error(fleet.error);
  }

  private show(): void {
    if (this.groups.length === 0) {
      const example = h("code", "", "fleetprof run --flight-recorder 64MiB --trigger 'step>3x' -- python train.py");
      refill(this.body, emptyState("No process with the agent answers", "Start one like this:", example));
      return;
    }
    const shown = this.showsAll ? this.groups : this.groups.slice(0, ROWS_SHOWN);
    const headings = ["Job and rules", "Flight recorder", "Snapshots", "Fired", "Suppressed", "Discarded", ""];
    const showAll = (): void => {
      this.showsAll = true;
      this.show();
    };
    refill(
      this.body,
      h(
        "table",
        "list",
        h(
          "thead",
          "",
          h(
            "tr",
            "",
            headings.map((text, i) => h("th", i > 2 ? "numeric" : "", text)),
          ),
        ),
        h(
          "tbody",
          "",
          shown.map((group, place) => this.row(group, place)),
        ),
      ),
      shown.length < this.groups.length &&
        h("div", "toolbar", button({ label: `Show all ${count(this.groups.length)}` }, showAll)),
    );
  }

  private row(group: Group, place: number): HTMLElement {
    const { recorder, members } = group;
    const { before, after, interval } = settingsOf(recorder);
    const shed = new Set(members.flatMap((process) => process.flight_recorder?.shed ?? []));
    const total = (key: "fired" | "suppressed" | "discarded"): HTMLElement =>
      h("td", "numeric", count(sum(members.map((process) => process.flight_recorder?.[key] ?? 0))));
    const past = button({ label: PAST_LABEL, icon: "past", name: `past ${place}` }, () =>
      attempt(() => captureThePast(members).then(this.onCapture)),
    );
    past.disabled = recorder.bytes === 0;
    return h(
      "tr",
      "",
      h(
        "td",
        "",
        h("strong", "run-name", group.name),
        recorder.rules.map((rule) => h("span", "chip accent", rule)),
        h("div", "muted", processes(members.length), recorder.rules.length === 0 && " · no rules"),
        shed.size > 0 && h("div", "problem", `Left out for the overhead limit: ${[...shed].join(", ")}`),
      ),
      h("td", "", recorder.bytes > 0 ? bytes(recorder.bytes) : h("span", "muted", "off")),
      h("td", "", `${before} before, ${after} after`, h("div", "muted", `at most one in ${interval}`)),
      total("fired"),
      total("suppressed"),
      total("discarded"),
      h(
        "td",
        "numeric",
        this.context.isOperator &&
          h(
            "span",
            "actions",
            past,
            button({ label: "Set rules", name: `set ${place}` }, () => edit(group, this.hurry)),
          ),
      ),
    );
  }
}
