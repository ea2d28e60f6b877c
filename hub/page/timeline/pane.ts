// A scrolling column of lanes, and their headers. Only those in view exist.
import { count } from "../format";
import { button, type Child, fill, h } from "../parts/dom";
import { attempt } from "../parts/feedback";
import { icon } from "../parts/icons";
import type { Run, Track } from "../types";
import { FOLDED_ROWS, LANE_PADDING, type Lane, type Layout, ROW_HEIGHT, trackKey } from "./layout";

/** A lane as it lies on the stage. */
export interface Shown {
  lane: Lane;
  y: number;
  /** The part of the stage that its pane covers. */
  clip: [top: number, bottom: number];
}

export function trackTitle({ name, style, id, device }: Track): string {
  if (style === "steps" || style === "counter") return name;
  const title = `${name.replace(/^(Stream #\d+)\(.*/, "$1") || `${style} ${id}`}${style === "markers" ? " (markers)" : ""}`;
  return device === null ? title : `GPU ${device} · ${title}`;
}

export function rowTop({ y }: Shown, depth: number): number {
  return y + LANE_PADDING + depth * ROW_HEIGHT;
}

/** The first row that can be seen, and the one after the last. */
export function rowsInView(shown: Shown): [number, number] {
  const depthAt = (y: number): number => (y - rowTop(shown, 0)) / ROW_HEIGHT;
  if (shown.lane.info?.style === "counter") return [0, 1];
  return [
    Math.max(0, Math.floor(depthAt(shown.clip[0]))),
    Math.min(shown.lane.rows, Math.ceil(depthAt(shown.clip[1]))),
  ];
}

function place(lane: Lane, pane: Pick<HTMLElement, "offsetTop" | "scrollTop" | "clientHeight">): Shown {
  const top = pane.offsetTop;
  return { lane, y: top + lane.top - pane.scrollTop, clip: [top, top + pane.clientHeight] };
}

export class Pane {
  readonly element: HTMLElement;
  private readonly column = h("div");
  private readonly headers = new Map<Lane, HTMLElement>();
  private lanes: Lane[] = [];

  constructor(
    private readonly isPinned: boolean,
    private readonly run: Run,
    private readonly layout: Layout,
    onScroll: () => void,
  ) {
    const properties = {
      className: isPinned ? "pane pinned" : "pane",
      ariaLabel: isPinned ? "Pinned tracks" : "Tracks",
    };
    this.element = h("div", { ...properties, role: "group", tabIndex: 0, onscroll: onScroll }, this.column);
  }

  setLanes(lanes: Lane[]): void {
    const focused = this.column.contains(document.activeElement) && document.activeElement?.getAttribute("name");
    this.lanes = lanes;
    const last = lanes.at(-1);
    this.element.hidden = !last;
    this.column.style.height = `${last ? last.top + last.height : 0}px`;
    this.headers.clear();
    fill(this.column);
    this.showHeaders();
    if (focused) this.column.querySelector<HTMLElement>(`[name="${focused}"]`)?.focus({ preventScroll: true });
  }

  /** Every lane, also those that are scrolled out of view. */
  find(process: number, track: number): Shown | undefined {
    const lane = this.lanes.find((other) => other.process === process && other.track === track && other.info);
    return lane && place(lane, this.element);
  }

  inView(margin = 0): Shown[] {
    const { offsetTop, scrollTop, clientHeight } = this.element;
    return this.lanes
      .filter((lane) => lane.top + lane.height > scrollTop - margin && lane.top < scrollTop + clientHeight + margin)
      .map((lane) => place(lane, { offsetTop, scrollTop, clientHeight }));
  }

  /** Scrolls as little as it takes to show a row. */
  reveal(process: number, track: number, depth: number): void {
    const lane = this.find(process, track)?.lane;
    if (!lane) return;
    const heading = this.lanes.find((other) => other.process === process)?.top ?? 0;
    const { scrollTop, clientHeight } = this.element;
    const top = lane.top + depth * ROW_HEIGHT;
    if (top >= scrollTop && top + 2 * ROW_HEIGHT <= scrollTop + clientHeight) return;
    this.element.scrollTop = Math.max(heading, top - 0.7 * clientHeight);
  }

  showHeaders(): void {
    const lanes = this.inView(100).map(({ lane }) => lane);
    for (const [lane, header] of this.headers) {
      if (lanes.includes(lane)) continue;
      header.remove();
      this.headers.delete(lane);
    }
    let next: HTMLElement | null = null;
    for (const lane of lanes.toReversed()) {
      const header: HTMLElement = this.headers.get(lane) ?? this.column.insertBefore(this.makeHeader(lane), next);
      this.headers.set(lane, header);
      next = header;
    }
  }

  private makeHeader(lane: Lane): HTMLElement {
    const style = { top: `${lane.top}px`, height: `${lane.height}px` };
    const content = lane.isHeading || !lane.info ? this.processHeader(lane) : this.trackHeader(lane, lane.info);
    return h("div", { className: lane.isHeading ? "lane process" : "lane", style }, content);
  }

  private processHeader({ process }: Lane): Child {
    const { name, host, pid, command, rank, events } = this.run.processes[process] ?? {};
    const open = this.layout.isOpen(process);
    const title = [name, host, pid && `pid ${pid}`, command, count(events ?? 0, "event")].filter(Boolean).join("\n");
    const onclick = () => attempt(() => this.layout.toggleProcess(process));
    const note = h("small", "cut", rank === null ? command : host);
    return h(
      "button",
      { name: `open ${process}`, title, ariaExpanded: String(open), onclick },
      icon(open ? "down" : "right"),
      h("span", "cut", name),
      note,
    );
  }

  private trackHeader(lane: Lane, info: Track): Child {
    const flip = (set: "pinned" | "unfolded") => () => attempt(() => this.layout.toggleTrack(set, lane));
    const title = `${this.isPinned ? `${this.run.processes[lane.process]?.name} · ` : ""}${trackTitle(info)}`;
    const id = info.style === "thread" && !title.includes(info.id) && h("small", "", info.id);
    const pin = {
      icon: "pin",
      title: `${this.isPinned ? "Unpin" : "Pin"} ${title}`,
      quiet: true,
      pressed: this.isPinned,
    } as const;
    const fold = lane.rows < info.depths ? `Show all ${count(info.depths)} rows` : "Show fewer rows";
    return h(
      "div",
      "",
      h(
        "div",
        "title",
        h("span", { className: "cut", title: `${title}\n${count(info.events, "event")}` }, title),
        id,
        button(pin, flip("pinned")),
      ),
      info.depths > FOLDED_ROWS &&
        h("button", { className: "fold", name: `fold ${trackKey(lane)}`, onclick: flip("unfolded") }, fold),
    );
  }
}
