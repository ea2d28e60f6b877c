// Draws the slices and counters of the lanes in view.
import { count } from "../format";
import { fitText } from "../parts/dom";
import { sliceColor, themeColor } from "../parts/theme";
import type { Track } from "../types";
import { LANE_PADDING, ROW_HEIGHT } from "./layout";
import { rowsInView, rowTop, type Shown } from "./pane";
import { CELL, type Name, type Pictures, type Row } from "./pictures";
import { HEADER_WIDTH, type Viewport } from "./viewport";

const SLICE_HEIGHT = ROW_HEIGHT - 1;
const LEAST_LABELLED = 22;

/** Rectangles of one colour, as left, top and right. Changing the colour costs more than filling. */
type Batch = number[];

export function counterText(value: number): string {
  return Number.isInteger(value) ? count(value) : value.toPrecision(4);
}

export class RowPainter {
  private readonly batches = new Map<string, Batch>();
  private readonly batchOfName: (Batch | undefined)[] = [];
  private labels: [text: string, left: number, top: number, width: number, matches: boolean][] = [];

  constructor(
    private readonly context: CanvasRenderingContext2D,
    private readonly view: Viewport,
    private readonly pictures: Pictures,
  ) {}

  paint(lanes: Shown[]): void {
    for (const shown of lanes) {
      const { process, track, info } = shown.lane;
      const [first, end] = rowsInView(shown);
      for (let depth = first; depth < end; depth++) {
        const row = this.pictures.row(process, track, depth);
        if (row?.cells) this.addCells(row, row.cells, rowTop(shown, depth));
        if (row?.samples && info) this.paintCounter(row.samples, shown, info);
      }
    }
    const context = this.context;
    for (const [color, batch] of this.batches) {
      context.fillStyle = color;
      for (let at = 0; at < batch.length; at += 3) {
        const left = batch[at] ?? 0;
        context.fillRect(left, batch[at + 1] ?? 0, (batch[at + 2] ?? 0) - left, SLICE_HEIGHT);
      }
      batch.length = 0;
    }
    context.fillStyle = themeColor("slice-text");
    for (const [text, left, top, width, matches] of this.labels) {
      context.globalAlpha = matches ? 1 : 0.35;
      context.fillText(fitText(context, text, width - 8), left + 4, top + ROW_HEIGHT / 2);
    }
    context.globalAlpha = 1;
    this.labels = [];
  }

  /** Many slices with much time between them are paler. */
  private batchFor(place: number, name: Name, sparse: boolean): Batch {
    const slot = 2 * place + Number(sparse);
    let batch = this.batchOfName[slot];
    if (!batch) {
      const color = sliceColor(name.text, name.kind, !name.matches ? 0.2 : sparse ? 0.75 : 1);
      batch = this.batches.get(color) ?? [];
      this.batches.set(color, batch);
      this.batchOfName[slot] = batch;
    }
    return batch;
  }

  private addCells(row: Row, cells: number[], exactTop: number): void {
    const { from, grain, width: edge } = this.view;
    const top = Math.round(exactTop);
    for (let at = 0; at < cells.length; at += CELL.size) {
      const start = HEADER_WIDTH + ((cells[at] ?? 0) - from) / grain;
      const end = start + (cells[at + CELL.width] ?? 0) / grain;
      const place = cells[at + CELL.name] ?? 0;
      const name = this.pictures.names[place];
      if (end < HEADER_WIDTH || start > edge || !name) continue;
      const single = cells[at + CELL.count] === 1;
      const left = Math.round(Math.max(start, HEADER_WIDTH));
      const right = Math.max(left + 1, Math.round(Math.min(end, edge + 1)) - (single && end - start > 4 ? 1 : 0));
      const batch = this.batchFor(place, name, (cells[at + CELL.busy] ?? 0) < 40);
      if (batch.at(-2) === top && (batch.at(-1) ?? 0) >= left) {
        batch[batch.length - 1] = right;
      } else {
        batch.push(left, top, right);
      }
      if (!single || right - left < LEAST_LABELLED) continue;
      const number = row.numbers?.[at / CELL.size] ?? null;
      const numbered = right - left < 90 ? String(number) : `${name.text.replace(/#\d+$/, "")} ${number}`;
      this.labels.push([number === null ? name.text : numbered, left, top, right - left, name.matches]);
    }
  }

  private paintCounter(samples: (number | null)[], { y, lane }: Shown, info: Track): void {
    const { context, view } = this;
    const [low, high] = [Math.min(0, info.min ?? 0), Math.max(0, info.max ?? 1)];
    const height = lane.height - 2 * LANE_PADDING;
    const level = (value?: number | null): number =>
      y + LANE_PADDING + height * (1 - ((value ?? 0) - low) / (high - low || 1));
    const x = (at: number): number =>
      Math.max(HEADER_WIDTH - 1, Math.min(view.width + 1, view.x(samples[at] ?? view.to)));
    const path = new Path2D();
    path.moveTo(x(0), level(0));
    for (let at = 0; at < samples.length; at += 4) {
      for (const part of [1, 2, 3]) path.lineTo(x(at), level(samples[at + part]));
      path.lineTo(x(at + 4), level(samples[at + 3]));
    }
    context.strokeStyle = context.fillStyle = themeColor("accent");
    context.lineWidth = 1;
    context.stroke(path);
    path.lineTo(view.width + 1, level(0));
    context.globalAlpha = 0.18;
    context.fill(path);
    context.globalAlpha = 1;
    this.labels.push([counterText(high), HEADER_WIDTH, y, 200, true]);
  }
}
