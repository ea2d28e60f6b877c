// Draws the stage: the ruler, the lanes, and over them the selection with its arrows.
import { clamp, duration, instant } from "../format";
import { prepareCanvas } from "../parts/dom";
import { themeColor } from "../parts/theme";
import type { SlicePlace } from "../types";
import { ROW_HEIGHT } from "./layout";
import type { Model, Range } from "./model";
import { RowPainter } from "./paint_rows";
import { type Pane, rowTop, type Shown } from "./pane";
import { HEADER_WIDTH, MAP_HEIGHT, RULER_HEIGHT, type Span, type Viewport } from "./viewport";

type Canvas = CanvasRenderingContext2D;

/** Round times, about 120 pixels apart. */
function ticksOf(view: Viewport): { step: number; times: number[] } {
  const least = Math.max(1, 110 * view.grain);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].map((multiple) => multiple * power).find((size) => size >= least) ?? least;
  const first = Math.ceil(view.from / step);
  return { step, times: Array.from({ length: Math.floor(view.to / step) - first + 1 }, (_, i) => (first + i) * step) };
}

function clipped(context: Canvas, [top, bottom]: Shown["clip"], width: number, draw: () => void): void {
  context.save();
  context.beginPath();
  context.rect(HEADER_WIDTH, top, width - HEADER_WIDTH, bottom - top);
  context.clip();
  draw();
  context.restore();
}

/** The left edge and the width, kept near the screen so that deep zooms lose no precision in the canvas. */
function extent(view: Viewport, { from, to }: Span): [number, number] {
  const edge = (time: number): number => Math.round(clamp(view.x(time), HEADER_WIDTH - 4, view.width + 4));
  return [edge(from), Math.max(1, edge(to) - edge(from))];
}

function paintRuler(context: Canvas, view: Viewport): void {
  const { step, times } = ticksOf(view);
  const onMap = (time: number): number =>
    HEADER_WIDTH + (view.pixels * (time - view.whole.from)) / (view.whole.to - view.whole.from);
  context.fillStyle = themeColor("line");
  context.fillRect(HEADER_WIDTH, 5, view.pixels, MAP_HEIGHT - 9);
  for (const time of times)
    context.fillRect(Math.round(view.x(time)), MAP_HEIGHT + 6, 1, RULER_HEIGHT - MAP_HEIGHT - 6);
  context.fillStyle = themeColor("accent");
  context.fillRect(
    Math.min(onMap(view.from), view.width - 4),
    5,
    Math.max(4, onMap(view.to) - onMap(view.from)),
    MAP_HEIGHT - 9,
  );
  context.fillStyle = themeColor("muted");
  for (const time of times) context.fillText(instant(time, step), Math.round(view.x(time)) + 5, RULER_HEIGHT - 13);
}

function paintLanes(context: Canvas, view: Viewport, lanes: Shown[]): void {
  const [band, line] = [themeColor("sunken"), themeColor("faint-line")];
  for (const { lane, y } of lanes) {
    context.fillStyle = band;
    if (lane.isHeading) context.fillRect(HEADER_WIDTH, y, view.pixels, lane.height);
    context.fillStyle = line;
    context.fillRect(HEADER_WIDTH, Math.round(y + lane.height) - 1, view.pixels, 1);
  }
  const [top = 0, bottom = 0] = lanes[0]?.clip ?? [];
  for (const time of ticksOf(view).times) context.fillRect(Math.round(view.x(time)), top, 1, bottom - top);
}

/** Two lines down the stage, and between them on the ruler their distance. */
function paintSpan(context: Canvas, view: Viewport, span: Span, height: number, color: string): void {
  if (span.to < view.from || span.from > view.to) return;
  const [left, width] = extent(view, span);
  const text = duration(span.to - span.from);
  const room = context.measureText(text).width + 12;
  const textLeft = clamp(left + (width - room) / 2, HEADER_WIDTH, view.width - room);
  context.fillStyle = color;
  for (const x of [left, left + width]) context.fillRect(x, MAP_HEIGHT + 6, 1, height);
  context.fillRect(left, RULER_HEIGHT - 3, width, 2);
  context.beginPath();
  context.roundRect(textLeft, RULER_HEIGHT - 22, room, 17, 4);
  context.fill();
  context.fillStyle = themeColor("surface");
  context.fillText(text, textLeft + 6, RULER_HEIGHT - 13);
}

function paintRange(context: Canvas, view: Viewport, range: Range, lanes: Shown[]): void {
  const [left, width] = extent(view, range);
  context.fillStyle = themeColor("selection");
  for (const { lane, y } of lanes) {
    const names = [String(lane.process), lane.isHeading ? "" : `${lane.process}.${lane.track}`];
    if (range.tracks.length === 0 || names.some((name) => range.tracks.includes(name)))
      context.fillRect(left, y, width, lane.height);
  }
}

function paintArrow(context: Canvas, [x0, y0]: [number, number], [x1, y1]: [number, number]): void {
  const bend = clamp(Math.abs(x1 - x0) / 2, 24, 120);
  context.beginPath();
  context.moveTo(x0, y0);
  context.bezierCurveTo(x0 + bend, y0, x1 - bend, y1, x1 - 6, y1);
  context.stroke();
  context.beginPath();
  context.arc(x0, y0, 2.5, 0, 2 * Math.PI);
  context.moveTo(x1, y1);
  context.lineTo(x1 - 7, y1 - 4);
  context.lineTo(x1 - 7, y1 + 4);
  context.fill();
}

function paintSelection(context: Canvas, { view, selected }: Model, panes: Pane[], height: number): void {
  if (!selected) return;
  const laneOf = ({ process, track }: SlicePlace) => panes.flatMap((pane) => pane.find(process, track) ?? [])[0];
  context.strokeStyle = context.fillStyle = themeColor("text");
  const own = laneOf(selected);
  if (own && selected.depth < own.lane.rows) {
    const [left, width] = extent(view, { from: selected.start_ns, to: selected.start_ns + selected.duration_ns });
    context.lineWidth = 2;
    clipped(context, own.clip, view.width, () =>
      context.strokeRect(left, Math.round(rowTop(own, selected.depth)), width, ROW_HEIGHT - 1),
    );
  }
  // An end that is folded away or scrolled out of view is put at the nearest edge.
  const pointOf = (end: SlicePlace, time: number): [number, number] | undefined => {
    const shown = laneOf(end);
    const y = shown && rowTop(shown, Math.min(end.depth, shown.lane.rows - 1)) + ROW_HEIGHT / 2;
    return shown && [clamp(view.x(time), -1e4, 1e4), clamp(y ?? 0, ...shown.clip)];
  };
  context.lineWidth = selected.arrows.length > 10 ? 0.7 : 1.4;
  clipped(context, [RULER_HEIGHT, height], view.width, () => {
    for (const { from, to } of selected.arrows) {
      const tail = pointOf(from, clamp(to.start_ns, from.start_ns, from.start_ns + from.duration_ns / 2));
      const head = pointOf(to, to.start_ns);
      if (tail && head) paintArrow(context, tail, head);
    }
  });
}

export function paintStage(canvas: HTMLCanvasElement, height: number, model: Model, panes: Pane[]): void {
  const { view, range, mark } = model;
  const context = prepareCanvas(canvas, view.width, height);
  const rows = new RowPainter(context, view, model.pictures);
  for (const lanes of panes.map((pane) => pane.inView())) {
    if (!lanes[0]) continue;
    clipped(context, lanes[0].clip, view.width, () => {
      paintLanes(context, view, lanes);
      rows.paint(lanes);
      if (range) paintRange(context, view, range, lanes);
    });
  }
  clipped(context, [0, height], view.width, () => {
    paintRuler(context, view);
    if (mark) paintSpan(context, view, mark, height, themeColor("mark"));
    if (range) paintSpan(context, view, range, height, themeColor("accent"));
  });
  paintSelection(context, model, panes, height);
}
