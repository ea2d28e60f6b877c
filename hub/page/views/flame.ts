// The flame graph: time by call stack, on the host or on the devices.
import { get, runPath } from "../api";
import { count, duration, largest, share } from "../format";
import { fill, h, repaintWith, searchBox, segmented, spacer } from "../parts/dom";
import { emptyState, hideTooltip, showTooltip } from "../parts/feedback";
import { icon } from "../parts/icons";
import { sliceColor } from "../parts/theme";
import { type Context, numberIn, remember, timelineLink } from "../route";
import type { Frame, Run } from "../types";
import { processChoice } from "./tables";

type Measure = "host_ns" | "device_ns";

const ROW_HEIGHT = 24;
const LEAST_WIDTH = 2;

/** Each frame is a button, so the keyboard reaches it. Only those that are wide enough to see exist. */
class FlameView {
  readonly element = h("div", "flame");
  readonly caption = h("span", "actions");
  measure: Measure;
  focus: number;
  search = "";
  private readonly children: number[][];

  constructor(
    private readonly frames: Frame[],
    private readonly run: Run,
    private readonly context: Context,
  ) {
    this.measure = context.query.get("time") === "device" ? "device_ns" : "host_ns";
    const focus = numberIn(context.query, "frame") ?? 0;
    this.focus = frames[focus] ? focus : 0;
    this.children = frames.map(() => []);
    frames.forEach((frame, place) => {
      if (place > 0) this.children[frame.parent]?.push(place);
    });
  }

  private timeOf(place: number): number {
    return this.frames[place]?.[this.measure] ?? 0;
  }

  paint(): void {
    const process = numberIn(this.context.query, "process");
    remember(this.context, { process, time: this.measure === "device_ns" ? "device" : "", frame: this.focus || "" });
    if (this.timeOf(this.focus) === 0) {
      fill(
        this.element,
        emptyState("No time to show", "The flame graph sums the calls on threads, and the work that they launch."),
      );
      return;
    }
    const boxes: HTMLElement[] = [];
    const depths: number[] = [];
    const scale = this.element.clientWidth / this.timeOf(this.focus);
    const descend = (place: number, depth: number, left: number): void => {
      boxes.push(this.box(place, depth, left, this.timeOf(place) * scale));
      depths.push(depth);
      let next = left;
      for (const child of (this.children[place] ?? []).toSorted((a, b) => this.timeOf(b) - this.timeOf(a))) {
        if (this.timeOf(child) * scale < LEAST_WIDTH) break;
        descend(child, depth + 1, next);
        next += this.timeOf(child) * scale;
      }
    };
    const above: number[] = [];
    for (let place = this.focus; place !== 0; above.unshift(place)) place = this.frames[place]?.parent ?? 0;
    boxes.push(...above.map((place, depth) => this.box(place, depth, 0, this.element.clientWidth)));
    descend(this.focus, above.length, 0);
    const hadFocus = this.element.contains(document.activeElement);
    fill(this.element, h("div", { style: { height: `${(largest(depths) + 1) * ROW_HEIGHT}px` } }, boxes));
    if (hadFocus) boxes[above.length]?.focus();
    const name = this.frames[this.focus]?.name;
    const link = h(
      "a",
      { className: "button", href: timelineLink(this.run.name, { process, name }) },
      "Longest call of this name",
      icon("arrow"),
    );
    fill(this.caption, this.focus === 0 ? h("span", "muted", "Click a frame to zoom in") : link);
  }

  private box(place: number, depth: number, left: number, width: number): HTMLElement {
    const { name, kind, calls } = this.frames[place] as Frame;
    const time = this.timeOf(place);
    const dimmed = !name.toLowerCase().includes(this.search.toLowerCase());
    const facts = `${duration(time)} · ${share(time / this.timeOf(0))}`;
    return h(
      "button",
      {
        ariaLabel: `${name}, ${facts}`,
        tabIndex: width > 24 ? 0 : -1,
        style: {
          left: `${left}px`,
          top: `${depth * ROW_HEIGHT}px`,
          width: `${width - 1}px`,
          background: sliceColor(name, place === 0 ? "marker" : kind, dimmed ? 0.2 : 1),
        },
        onpointermove: (event) =>
          showTooltip(event.clientX, event.clientY, name, facts, place > 0 && `${count(calls, "call")} · ${kind}`),
        onpointerleave: hideTooltip,
        onclick: () => {
          this.focus = place;
          hideTooltip();
          this.paint();
        },
      },
      width > 24 && [h("span", "", name), width > 220 && h("small", "", facts)],
    );
  }
}

export async function showFlame(host: HTMLElement, context: Context, run: Run): Promise<void> {
  const { frames } = await get<{ frames: Frame[] }>(
    runPath(run.name, "flame"),
    { process: context.query.get("process") },
    context.signal,
  );
  const view = new FlameView(frames, run, context);
  const change = (changes: Partial<FlameView>): void => Object.assign(view, changes).paint();
  const measures = segmented<Measure>(
    "Time",
    [
      ["host_ns", "Host time"],
      ["device_ns", "Device time"],
    ],
    view.measure,
    (measure) => change({ measure, focus: 0 }),
  );
  const search = searchBox("Highlight", "", (text) => change({ search: text }));
  const toolbar = h(
    "div",
    "toolbar",
    search,
    processChoice(run, context),
    Boolean(frames[0]?.device_ns) && measures,
    spacer(),
    view.caption,
  );
  const frame = h("div", "padded scrolls", view.element);
  fill(host, h("div", "page full", h("div", "card grow", toolbar, frame)));
  repaintWith(frame, context.signal, () => view.paint());
}
