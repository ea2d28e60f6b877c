// The mouse on the stage: hovering, clicking, dragging and the wheel.
import { clamp, count, duration, instant } from "../format";
import { attempt, hideTooltip, showTooltip } from "../parts/feedback";
import { ROW_HEIGHT, trackKey } from "./layout";
import type { Model } from "./model";
import { counterText } from "./paint_rows";
import { type Pane, rowTop, type Shown } from "./pane";
import { CELL } from "./pictures";
import { HEADER_WIDTH, MAP_HEIGHT, RULER_HEIGHT } from "./viewport";

// In pixels: how near a slice a click must be, and how far a press must move to be a drag.
const REACH = 3;

interface Point {
  x: number;
  y: number;
}

interface Drag {
  purpose: "pan" | "select" | "map";
  origin: Point;
  last: Point;
  time: number;
  moved: boolean;
}

export class Pointer {
  /** What a drag does. Shift gives the other. */
  tool: "pan" | "select" = "pan";
  /** While it is over the tracks. */
  x: number | undefined;
  private drag: Drag | null = null;

  constructor(
    private readonly stage: HTMLElement,
    private readonly panes: Pane[],
    private readonly model: Model,
    private readonly redraw: () => void,
  ) {
    stage.onpointerdown = (event) => this.press(event);
    stage.onpointermove = (event) => (this.drag ? this.move(this.drag, this.locate(event)) : this.hover(event));
    stage.onpointerup = () => this.release();
    stage.onpointercancel = stage.onpointerleave = () => {
      this.drag = null;
      this.x = undefined;
      hideTooltip();
    };
    stage.ondblclick = (event) => {
      if (this.locate(event).x > HEADER_WIDTH && model.selectedSpan) model.view.frame(model.selectedSpan, 0.8);
    };
    stage.addEventListener("wheel", (event) => this.turn(event), { passive: false });
  }

  private locate({ clientX, clientY }: MouseEvent): Point {
    const { left, top } = this.stage.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  }

  private lanesBetween(top: number, bottom: number): Shown[] {
    const all = this.panes.flatMap((pane) => pane.inView());
    return all.filter(
      ({ y, lane, clip }) => Math.max(y, clip[0]) <= bottom && Math.min(y + lane.height, clip[1]) > top,
    );
  }

  private rowAt(y: number): { shown: Shown; depth: number } | undefined {
    const [shown] = this.lanesBetween(y, y);
    if (!shown || shown.lane.rows === 0) return undefined;
    return { shown, depth: clamp(Math.floor((y - rowTop(shown, 0)) / ROW_HEIGHT), 0, shown.lane.rows - 1) };
  }

  private turn(event: WheelEvent): void {
    const { x, y } = this.locate(event);
    const scale = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    hideTooltip();
    if (event.ctrlKey || event.metaKey || (y < RULER_HEIGHT && !event.shiftKey && event.deltaX === 0)) {
      this.model.view.zoom(Math.exp(clamp(event.deltaY * scale * 0.01, -0.4, 0.4)), Math.max(x, HEADER_WIDTH));
    } else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      this.model.view.pan((event.deltaX || event.deltaY) * scale);
    } else {
      return;
    }
    event.preventDefault();
  }

  private press(event: PointerEvent): void {
    const point = this.locate(event);
    if (event.button !== 0 || point.x < HEADER_WIDTH || point.x > this.model.view.width) return;
    const selects = point.y < RULER_HEIGHT || (this.tool === "select") !== event.shiftKey;
    const purpose = point.y < MAP_HEIGHT ? "map" : selects ? "select" : "pan";
    this.drag = { purpose, origin: point, last: point, time: this.model.view.time(point.x), moved: purpose === "map" };
    this.stage.setPointerCapture(event.pointerId);
    hideTooltip();
    this.move(this.drag, point);
  }

  private move(drag: Drag, point: Point): void {
    drag.moved ||= Math.hypot(point.x - drag.origin.x, point.y - drag.origin.y) > REACH;
    if (!drag.moved) return;
    const { view } = this.model;
    if (drag.purpose === "map") {
      const middle = view.whole.from + ((point.x - HEADER_WIDTH) / view.pixels) * (view.whole.to - view.whole.from);
      view.show({ from: middle - view.span / 2, to: middle + view.span / 2 });
    } else if (drag.purpose === "pan") {
      view.pan(drag.last.x - point.x);
      const pane = this.panes.findLast(({ element }) => !element.hidden && element.offsetTop <= drag.origin.y);
      pane?.element.scrollBy(0, drag.last.y - point.y);
    } else {
      const times = [drag.time, view.time(clamp(point.x, HEADER_WIDTH, view.width))].map(Math.round);
      const lanes =
        drag.origin.y < RULER_HEIGHT
          ? []
          : this.lanesBetween(Math.min(drag.origin.y, point.y), Math.max(drag.origin.y, point.y));
      // A closed process stands for all of its tracks.
      const tracks = lanes.flatMap(({ lane }) =>
        !lane.isHeading ? trackKey(lane) : this.model.layout.isOpen(lane.process) ? [] : String(lane.process),
      );
      this.model.range = { from: Math.min(...times), to: Math.max(...times), tracks };
      this.redraw();
    }
    drag.last = point;
  }

  private release(): void {
    const { drag, model } = this;
    this.drag = null;
    if (drag?.moved && drag.purpose === "select") model.selectRange(model.range);
    if (!drag || drag.moved) return;
    const row = this.rowAt(drag.origin.y);
    if (!row || row.shown.lane.info?.style === "counter") {
      model.selectRange(null);
      return;
    }
    const { process, track } = row.shown.lane;
    const query = {
      process,
      track,
      depth: row.depth,
      at: Math.round(drag.time),
      reach: Math.ceil(REACH * model.view.grain),
    };
    void attempt(() => model.select(query));
  }

  private hover(event: PointerEvent): void {
    const { x, y } = this.locate(event);
    this.x = x > HEADER_WIDTH ? x : undefined;
    const row = x > HEADER_WIDTH ? this.rowAt(y) : undefined;
    const [title, ...lines] = row ? this.describe(row.shown, row.depth, this.model.view.time(x)) : [];
    this.stage.dataset.cursor = y < MAP_HEIGHT ? "map" : title ? "slice" : y < RULER_HEIGHT ? "select" : this.tool;
    if (title === undefined) {
      hideTooltip();
    } else {
      showTooltip(event.clientX, event.clientY, title, ...lines);
    }
  }

  private describe({ lane }: Shown, depth: number, time: number): string[] {
    const { pictures, view } = this.model;
    const { cells = [], samples = [] } = pictures.row(lane.process, lane.track, depth) ?? {};
    const sample = samples.findLastIndex((start, at) => at % 4 === 0 && (start ?? 0) <= time);
    if (sample >= 0) {
      const [start, low, high] = samples.slice(sample, sample + 3).map((value) => value ?? Number.NaN) as [
        number,
        number,
        number,
      ];
      const last = samples[sample + 3] ?? Number.NaN;
      const spread = low !== high && time - start < REACH * view.grain;
      return [
        lane.info?.name ?? "",
        spread ? `${counterText(low)} to ${counterText(high)}` : counterText(last),
        `Since ${instant(start, view.grain)}`,
      ];
    }
    let nearest: number[] = [];
    for (let at = 0, end = pictures.from, least = REACH * view.grain; at < cells.length; at += CELL.size) {
      const start = end + (cells[at + CELL.gap] ?? 0);
      end = start + (cells[at + CELL.width] ?? 0);
      const distance = Math.max(0, start - time, time - end);
      if (distance <= least) [nearest, least] = [cells.slice(at, at + CELL.size), distance];
    }
    const name = pictures.names[nearest[CELL.name] ?? -1];
    const [width, slices] = [duration(nearest[CELL.width] ?? 0), nearest[CELL.count] ?? 1];
    return !name
      ? []
      : [name.text, slices === 1 ? `${width} · ${name.kind}` : `The longest of ${count(slices)} slices in ${width}`];
  }
}
