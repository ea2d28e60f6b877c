// A row for each rank and a column for each step. A slow rank is a hot row, and a slow step a hot column.
import { clamp, count, duration, median } from "../format";
import { card, fitText, h, prepareCanvas, repaintWith, segmented } from "../parts/dom";
import { hideTooltip, showTooltip } from "../parts/feedback";
import { themeColor } from "../parts/theme";
import { timelineLink } from "../route";
import type { HeatCell, HeatMap, Run } from "../types";

const MEASURES = {
  own: ([, time, waiting]: HeatCell) => time - waiting,
  whole: ([, time]: HeatCell) => time,
};
const LABEL_WIDTH = 84;
const AXIS_HEIGHT = 20;
// The least multiple of the median for each of the colours --heat-1 to --heat-5.
const LEVELS = [0.9, 1.15, 1.4, 1.8, 2.5];

class HeatMapView {
  readonly canvas = h("canvas", {
    tabIndex: 0,
    role: "img",
    ariaLabel: "Time of each step on each rank. Arrow keys choose a step, and Enter opens it",
  });
  readonly frame = h("div", "heat", this.canvas);
  readonly note = h("span", "muted");
  measure: keyof typeof MEASURES = "own";
  private cursor: [row: number, column: number] | null = null;
  private usual = 0;
  private readonly columns: number;
  private readonly rowHeight: number;

  constructor(
    private readonly run: Run,
    private readonly map: HeatMap,
  ) {
    this.columns = map.rows[0]?.cells.length ?? 0;
    this.rowHeight = clamp(Math.floor(400 / map.rows.length), 2, 26);
    this.canvas.onpointermove = (event) =>
      this.point(
        Math.floor(event.offsetY / this.rowHeight),
        Math.floor((event.offsetX - LABEL_WIDTH) / this.columnWidth),
      );
    this.canvas.onpointerleave = this.canvas.onblur = () => this.point(-1, -1);
    this.canvas.onclick = () => this.open();
    this.canvas.onkeydown = (event) => this.onKey(event);
  }

  private get columnWidth(): number {
    return Math.min(64, (this.frame.clientWidth - LABEL_WIDTH) / this.columns);
  }

  private cell(row: number, column: number): HeatCell | null {
    return this.map.rows[row]?.cells[column] ?? null;
  }

  private nameOf(row: number): string {
    return this.run.processes[this.map.rows[row]?.process ?? 0]?.name ?? "";
  }

  paint(): void {
    const { rows, first_number: first, steps_in_column: stride } = this.map;
    const [across, down] = [this.columnWidth, this.rowHeight];
    const context = prepareCanvas(this.canvas, this.frame.clientWidth, rows.length * down + AXIS_HEIGHT);
    const colors = [0, 1, 2, 3, 4, 5].map((level) => themeColor(`heat-${level}`));
    const measure = MEASURES[this.measure];
    this.usual = median(rows.flatMap((row) => row.cells.flatMap((cell) => (cell ? [measure(cell)] : []))));
    this.note.textContent = `Usual: ${duration(this.usual)}${stride > 1 ? `. Each cell is the slowest of ${count(stride)} steps` : ""}`;
    const left = (column: number): number => Math.round(LABEL_WIDTH + column * across);
    const [gapAcross, gapDown] = [across >= 5 ? 1 : 0, down >= 12 ? 2 : down >= 5 ? 1 : 0];
    rows.forEach(({ cells }, row) => {
      cells.forEach((cell, column) => {
        if (!cell) return;
        context.fillStyle =
          colors[LEVELS.filter((level) => measure(cell) >= level * Math.max(1, this.usual)).length] ?? "";
        context.fillRect(left(column), row * down, left(column + 1) - left(column) - gapAcross, down - gapDown);
      });
    });
    context.fillStyle = themeColor("muted");
    for (let row = 0; row < rows.length; row += Math.ceil(14 / down)) {
      context.fillText(fitText(context, this.nameOf(row), LABEL_WIDTH - 8), 0, Math.max(6, (row + 0.5) * down));
    }
    for (
      let column = 0;
      column < this.columns && left(column) + 56 < this.frame.clientWidth;
      column += Math.ceil(80 / across)
    ) {
      context.fillText(
        `${column === 0 ? "step " : ""}${(first ?? 1) + column * stride}`,
        left(column),
        rows.length * down + 11,
      );
    }
    if (!this.cursor) return;
    context.strokeStyle = themeColor("text");
    context.lineWidth = 2;
    context.strokeRect(left(this.cursor[1]), this.cursor[0] * down + 1, across, down - 2);
  }

  private point(row: number, column: number): void {
    if (this.cursor?.[0] === row && this.cursor[1] === column) return;
    const cell = this.cell(row, column);
    const inside = this.map.rows[row] !== undefined && column >= 0 && column < this.columns;
    this.cursor = inside ? [row, column] : null;
    this.paint();
    hideTooltip();
    if (!cell) return;
    const [, time, waiting, number] = cell;
    const box = this.canvas.getBoundingClientRect();
    showTooltip(
      box.left + LABEL_WIDTH + (column + 0.5) * this.columnWidth,
      box.top + (row + 0.5) * this.rowHeight,
      `${this.nameOf(row)}${number === null ? "" : `, step ${number}`}`,
      `${duration(time)}${waiting > 0 ? `, with ${duration(waiting)} in collectives` : ""}`,
      `${(MEASURES[this.measure](cell) / Math.max(1, this.usual)).toFixed(2)} times the usual`,
    );
  }

  private open(): void {
    const cell = this.cursor && this.cell(...this.cursor);
    if (!this.cursor || !cell) return;
    location.assign(
      timelineLink(this.run.name, {
        process: this.map.rows[this.cursor[0]]?.process,
        start_ns: cell[0],
        duration_ns: cell[1],
      }),
    );
  }

  private onKey(event: KeyboardEvent): void {
    if (event.key === "Enter") this.open();
    const moves: Record<string, [number, number]> = {
      ArrowUp: [-1, 0],
      ArrowDown: [1, 0],
      ArrowLeft: [0, -1],
      ArrowRight: [0, 1],
    };
    const move = moves[event.key];
    if (!move) return;
    event.preventDefault();
    const [row, column] = this.cursor ? [this.cursor[0] + move[0], this.cursor[1] + move[1]] : [0, 0];
    this.point(clamp(row, 0, this.map.rows.length - 1), clamp(column, 0, this.columns - 1));
  }
}

export function heatMapCard(run: Run, map: HeatMap, signal: AbortSignal): HTMLElement {
  const view = new HeatMapView(run, map);
  repaintWith(view.frame, signal, () => view.paint());
  // Ranks that wait for each other all have the same step time. The slow one shows only once the waiting is taken out.
  const waits = map.rows.some((row) => row.cells.some((cell) => cell && cell[2] > 0));
  const choice = segmented<keyof typeof MEASURES>(
    "Measure",
    [
      ["own", "Outside collectives"],
      ["whole", "Whole step"],
    ],
    "own",
    (measure) => {
      view.measure = measure;
      view.paint();
    },
  );
  const scale = ["less", "usual", ...LEVELS.slice(1).map((level) => `${level}×`)].map((text, level) =>
    h("span", "", h("i", { className: "swatch", style: { background: `var(--heat-${level})` } }), text),
  );
  return card(
    "Steps by rank",
    waits && choice,
    h("div", "padded", view.frame, h("div", "caption", view.note, h("span", "legend", scale))),
  );
}
