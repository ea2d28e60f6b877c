// What to record, and the button that starts it.
import { send } from "../api";
import { count, processes } from "../format";
import { button, h, refill, select, spacer } from "../parts/dom";
import { attempt, showDialog } from "../parts/feedback";
import { icon } from "../parts/icons";
import type { Context } from "../route";
import type { Capture, LiveProcess, Source } from "../types";

// Beyond this many, a capture that nobody selected by hand asks first.
const MANY = 64;

export const PAST_LABEL = "Last 10 seconds";

function hasRing(process: LiveProcess): boolean {
  return Boolean(process.flight_recorder?.bytes);
}

export function captureThePast(chosen: LiveProcess[], labels: string[] = []): Promise<Capture> {
  return send<Capture>("POST", "api/captures", { processes: chosen.map((process) => process.id), last: "10s", labels });
}

function checkbox(label: string, title: string, input: HTMLInputElement): HTMLElement {
  return h("label", { className: "check", title }, input, label);
}

export class CaptureForm {
  readonly element: HTMLFormElement;
  private readonly amount = h("input", {
    type: "number",
    value: "2",
    min: "0.01",
    step: "any",
    required: true,
    ariaLabel: "Length",
  });
  private readonly unit = select(
    "Unit",
    [
      ["s", "seconds"],
      ["steps", "steps"],
    ],
    "s",
    (unit) => {
      Object.assign(this.amount, unit === "steps" ? { min: "1", step: "1" } : { min: "0.01", step: "any" });
    },
  );
  private readonly sourceList = h("span", { className: "checks", role: "group", ariaLabel: "Sources" });
  private readonly shapes = h("input", { type: "checkbox" });
  private readonly force = h("input", { type: "checkbox" });
  private readonly forceLabel = checkbox(
    "Discard held traces",
    "Some agents hold a trace that nobody has collected, and refuse to start otherwise",
    this.force,
  );
  private readonly label = h("input", {
    type: "text",
    placeholder: "Label (optional)",
    ariaLabel: "Label",
    maxLength: 100,
  });
  private readonly past = button({ label: PAST_LABEL, icon: "past" }, () => this.confirm(() => this.savePast()));
  private readonly submit = h("button", "button primary");
  /** The sources that the user has switched. While there are none, each agent takes its own defaults. */
  private readonly switched = new Map<string, boolean>();
  private sources: Source[] = [];
  private chosen: LiveProcess[] = [];
  private byHand = false;

  constructor(
    private readonly context: Context,
    private readonly onStart: (capture: Capture) => void,
  ) {
    const onsubmit = (event: Event): void => {
      event.preventDefault();
      this.confirm(() => this.start());
    };
    this.element = h(
      "form",
      { className: "toolbar capture", ariaLabel: "Capture", onsubmit },
      h("span", "joined", this.amount, this.unit),
      this.sourceList,
      checkbox("shapes", "Record the shapes of operators' inputs", this.shapes),
      this.forceLabel,
      spacer(),
      context.isOperator ? this.label : h("span", "muted", "Viewers cannot capture"),
      this.past,
      this.submit,
    );
  }

  setSources(sources: Source[]): void {
    this.sources = sources;
    const boxes = sources
      .filter((source) => source.available)
      .map((source) => {
        const input = h("input", { type: "checkbox", name: source.name, checked: this.isOn(source) });
        input.onchange = () => this.switched.set(source.name, input.checked);
        return checkbox(source.name, source.detail, input);
      });
    refill(this.sourceList, boxes);
  }

  setProcesses(chosen: LiveProcess[], byHand: boolean): void {
    Object.assign(this, { chosen, byHand });
    this.forceLabel.hidden = !chosen.some((process) => process.state === "uncollected");
    this.submit.disabled = chosen.length === 0 || !this.context.isOperator;
    this.past.disabled = !chosen.some(hasRing) || !this.context.isOperator;
    this.past.title = chosen.some(hasRing)
      ? "Save what the flight recorders have already recorded"
      : "This needs a flight recorder. Turn one on under Incidents";
    const what = byHand ? `${count(chosen.length)} selected` : chosen.length > 1 ? `all ${count(chosen.length)}` : "";
    refill(this.submit, icon("record"), `Capture ${what}`);
  }

  private confirm(run: () => Promise<void>): void {
    if (this.byHand || this.chosen.length <= MANY) {
      void attempt(run);
      return;
    }
    const warning = h("p", "", "Nothing is selected, so this saves a trace of every process that is shown.");
    showDialog(`Capture ${processes(this.chosen.length)}?`, warning, { label: "Capture", run });
  }

  /** One that was picked by hand and has no ring is asked all the same, so that its row says why it failed. */
  private async savePast(): Promise<void> {
    const chosen = this.byHand ? this.chosen : this.chosen.filter(hasRing);
    this.onStart(await captureThePast(chosen, [this.label.value.trim()].filter(Boolean)));
  }

  private isOn(source: Source): boolean {
    return this.switched.get(source.name) ?? source.default;
  }

  private async start(): Promise<void> {
    const sources = this.sources.filter((source) => source.available && this.isOn(source)).map((source) => source.name);
    if (this.switched.size > 0 && sources.length === 0) throw new Error("Choose at least one source.");
    const amount = this.amount.valueAsNumber;
    this.submit.disabled = true;
    try {
      const capture = await send<Capture>("POST", "api/captures", {
        processes: this.chosen.map((process) => process.id),
        ...(this.unit.value === "steps" ? { steps: amount } : { duration: `${amount}s` }),
        sources: this.switched.size > 0 ? sources : [],
        shapes: this.shapes.checked,
        force: this.force.checked && !this.forceLabel.hidden,
        labels: [this.label.value.trim()].filter(Boolean),
      });
      this.force.checked = false;
      this.onStart(capture);
    } finally {
      this.submit.disabled = false;
    }
  }
}
