// The progress and the outcome of a capture, for each of its processes.
import { get, poll, send } from "../api";
import { bytes, count, processes, sum } from "../format";
import { button, type Child, fill, h, refill, spacer } from "../parts/dom";
import { attempt, faultSlot } from "../parts/feedback";
import { icon } from "../parts/icons";
import { numberColumn, Table } from "../parts/table";
import { type Context, runLink } from "../route";
import type { Capture, CaptureTarget } from "../types";

function headline({ state, counts, steps, duration_ms: length, from_ring: isPast }: Capture): string {
  const all = sum(Object.values(counts));
  const lost = (counts.failed ?? 0) + (counts.cancelled ?? 0);
  if (state === "saved") return `Captured ${processes(all)}`;
  if (state === "partial") return `Captured ${count(all - lost)} of ${processes(all)}`;
  if (state !== "running") return state === "failed" ? "The capture failed" : "The capture was cancelled";
  if (isPast) return `Saving the last ${length / 1000} s of ${processes(all - lost)}`;
  if (counts.recording)
    return `Recording ${processes(counts.recording)} for ${steps ? count(steps, "step") : `${length / 1000} s`}`;
  return counts.preparing ? `Preparing ${processes(all)}` : `Saving ${processes(all - lost)}`;
}

/** Recording is the first four fifths. */
function shareDone({ counts, duration_ms: length, since_recording_ms: since }: Capture): number {
  if (counts.recording || counts.preparing) return 0.8 * Math.min(1, (since ?? 0) / length);
  return 1 - (0.2 * ((counts.stopped ?? 0) + (counts.saving ?? 0))) / sum(Object.values(counts));
}

export class CapturePanel {
  readonly element = h("section", { className: "card capture-panel", ariaLabel: "Capture in progress", hidden: true });
  private readonly title = h("h2", { role: "status" });
  private readonly byline = h("span", "muted");
  private readonly actions = h("span", "actions");
  private readonly bar = h("progress", { max: 1, ariaLabel: "Progress" });
  private readonly table = new Table<CaptureTarget>({
    label: "Captured processes",
    columns: [
      { title: "Process", width: "minmax(200px, 1fr)", key: (target) => target.name, cell: (target) => target.name },
      {
        title: "State",
        width: "120px",
        key: (target) => target.state,
        cell: ({ state }) => h("span", `status ${state}`, state),
      },
      numberColumn(
        "Events",
        (target) => target.events,
        (events) => events > 0 && count(events),
      ),
      numberColumn(
        "Size",
        (target) => target.bytes,
        (size) => size > 0 && bytes(size),
      ),
      {
        title: "Notes",
        width: "minmax(200px, 3fr)",
        cell: (target) => [target.error, ...target.warnings].filter(Boolean).join(" "),
      },
    ],
  });
  private readonly fault = faultSlot();
  private following = new AbortController();
  private shownState = "";

  constructor(
    private readonly context: Context,
    private readonly onChange: () => void,
  ) {
    fill(
      this.element,
      h("header", "", this.title, this.byline, spacer(), this.actions),
      this.bar,
      this.fault[0],
      this.table.element,
    );
    void attempt(async () => {
      const { captures } = await get<{ captures: Capture[] }>("api/captures", {}, context.signal);
      const running = captures.find((capture) => capture.state === "running");
      if (running) this.follow(running);
    });
  }

  follow(capture: Capture): void {
    this.following.abort();
    const following = new AbortController();
    this.following = following;
    this.shownState = "";
    this.show(capture);
    const signal = AbortSignal.any([following.signal, this.context.signal]);
    const refresh = async (): Promise<void> => {
      const now = await get<Capture>(`api/captures/${capture.id}`, {}, signal);
      this.show(now);
      if (now.state === "running") return;
      this.fault[1](null);
      following.abort();
    };
    poll(signal, sum(Object.values(capture.counts)) > 500 ? 1000 : 200, refresh, this.fault[1]);
  }

  private show(capture: Capture): void {
    this.element.hidden = false;
    this.title.textContent = headline(capture);
    this.byline.textContent = capture.user === "local" ? "" : `by ${capture.user}`;
    this.bar.hidden = capture.state !== "running";
    this.bar.value = shareDone(capture);
    const failedFirst = (target: CaptureTarget): number => (target.state === "failed" ? 0 : 1);
    this.table.setRows((capture.targets ?? []).toSorted((a, b) => failedFirst(a) - failedFirst(b)));
    const state = `${capture.state} ${Boolean(capture.counts.recording)}`;
    if (state === this.shownState) return;
    this.shownState = state;
    refill(this.actions, this.actionsFor(capture));
    this.actions.querySelector("a")?.focus();
    this.onChange();
  }

  private actionsFor({ id, state, run, counts }: Capture): Child {
    const order = (verb: string) => () => attempt(() => send("POST", `api/captures/${id}/${verb}`));
    if (state === "running") {
      return (
        this.context.isOperator && [
          Boolean(counts.recording) && button({ label: "Stop and save", name: "stop" }, order("stop")),
          button({ label: "Cancel", name: "cancel", title: "Discard what is not yet saved" }, order("cancel")),
        ]
      );
    }
    return [
      run && h("a", { className: "button primary", href: runLink(run) }, "Open the run", icon("arrow")),
      button({ icon: "close", title: "Dismiss", quiet: true }, () => Object.assign(this.element, { hidden: true })),
    ];
  }
}
