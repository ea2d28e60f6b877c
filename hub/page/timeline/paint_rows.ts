// Draws the slices and counters of the lanes in view.
//
// A picture has tens of thousands of cells, too many to fill one by one. So each row becomes one line of pixels in an
// image, which the canvas stretches to the row's height.
import { count } from "../format";
import { fitText } from "../parts/dom";
import { sliceRgb, themeColor } from "../parts/theme";
import type { Track } from "../types";
import { LANE_PADDING, ROW_HEIGHT } from "./layout";
import { rowsInView, rowTop, type Shown } from "./pane";
import { CELL, type Name, type Pictures, type Row } from "./pictures";
import { HEADER_WIDTH, type Viewport } from "./viewport";

const SLICE_HEIGHT = ROW_HEIGHT - 1;
const LEAST_LABELLED = 22;

const lines = new OffscreenCanvas(1, 1);
let image = new ImageData(1, 1);

export function counterText(value: number): string {
  return Number.isInteger(value) ? count(value) : value.toPrecision(4);
}

export class RowPainter {
  /** Two for each name, as ImageData has them, or 0 until they are needed. */
  private readonly colors: Uint32Array;
  private labels: [text: string, left: number, top: number, width: number, matches: boolean][] = [];

  constructor(
    private readonly context: CanvasRenderingContext2D,
    private readonly view: Viewport,
    private readonly pictures: Pictures,
  ) {
    this.colors = new Uint32Array(2 * pictures.names.length);
  }

  paint(lanes: Shown[]): void {
    const rows: [row: Row, top: number][] = [];
    for (const shown of lanes) {
      const { process, track, info } = shown.lane;
      const [first, end] = rowsInView(shown);
      for (let depth = first; depth < end; depth++) {
        const row = this.pictures.row(process, track, depth);
        if (row?.cells) rows.push([row, Math.round(rowTop(shown, depth))]);
        if (row?.samples && info) this.paintCounter(row.samples, shown, info);
      }
    }
    const context = this.context;
    const width = Math.ceil(this.view.width);
    if (image.width !== width || image.height < rows.length) {
      image = new ImageData(width, rows.length + 16);
      Object.assign(lines, { width, height: image.height });
    }
    const pixels = new Uint32Array(image.data.buffer).fill(0);
    for (const [line, [row, top]] of rows.entries())
      this.fillLine(pixels.subarray(line * width, (line + 1) * width), row, top);
    lines.getContext("2d")?.putImageData(image, 0, 0);
    context.imageSmoothingEnabled = false;
    for (const [line, [, top]] of rows.entries())
      context.drawImage(lines, 0, line, width, 1, 0, top, width, SLICE_HEIGHT);
    context.fillStyle = themeColor("slice-text");
    for (const [text, left, top, width, matches] of this.labels) {
      context.globalAlpha = matches ? 1 : 0.35;
      context.fillText(fitText(context, text, width - 8), left + 4, top + ROW_HEIGHT / 2);
    }
    context.globalAlpha = 1;
    this.labels = [];
  }

  /** Many slices with much time between them are paler. */
  private colorOf(place: number, name: Name, sparse: boolean): number {
    const slot = 2 * place + Number(sparse);
    this.colors[slot] ||=
      new Uint32Array(
        Uint8Array.of(...sliceRgb(name.text, name.kind), !name.matches ? 50 : sparse ? 190 : 255).buffer,
      )[0] ?? 0;
    return this.colors[slot];
  }

  private fillLine(line: Uint32Array, row: Row, top: number): void {
    const { from, grain, width: edge } = this.view;
    const cells = row.cells ?? [];
    for (let at = 0, end = HEADER_WIDTH + (this.pictures.from - from) / grain; at < cells.length; at += CELL.size) {
      const start = end + (cells[at + CELL.gap] ?? 0) / grain;
      end = start + (cells[at + CELL.width] ?? 0) / grain;
      const place = cells[at + CELL.name] ?? 0;
      const name = this.pictures.names[place];
      if (end < HEADER_WIDTH || start > edge || !name) continue;
      const single = cells[at + CELL.count] === 1;
      const left = Math.round(Math.max(start, HEADER_WIDTH));
      const right = Math.max(left + 1, Math.round(Math.min(end, edge + 1)) - (single && end - start > 4 ? 1 : 0));
      const color = this.colorOf(place, name, (cells[at + CELL.busy] ?? 0) < 40);
      for (let x = left; x < right; x++) line[x] = color;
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
