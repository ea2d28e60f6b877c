// Fetches what to draw. One request is under way at a time, and the last picture is stretched until the next one comes.
import { get, runPath, withQuery } from "../api";
import type { Kind, Picture } from "../types";
import { rowsInView, type Shown } from "./pane";
import type { Viewport } from "./viewport";

/** The numbers of a cell in Row.cells. The gap is since the end of the cell before, or since Pictures.from. */
export const CELL = { gap: 0, width: 1, name: 2, count: 3, busy: 4, size: 5 };

// What lies this far beside the view comes too, so that panning uncovers no blank.
const MARGIN = 0.1;
// In CSS pixels. Finer cells cannot be told apart.
const CELL_WIDTH = 2;
const MOST_ROWS = 512;

export type Row = Picture["rows"][number];

export interface Name {
  text: string;
  kind: Kind;
  matches: boolean;
}

export class Pictures {
  from = 0;
  names: Name[] = [];
  private rows = new Map<string, Row>();
  private wanted = "";
  private held = "";
  private busy = false;

  constructor(
    private readonly run: string,
    private readonly signal: AbortSignal,
    private readonly onOutcome: (error: unknown) => void,
  ) {}

  get isCurrent(): boolean {
    return this.held === this.wanted;
  }

  row(process: number, track: number, depth: number): Row | undefined {
    return this.rows.get(`${process}.${track}.${depth}`);
  }

  want(view: Viewport, lanes: Shown[], search: string): void {
    let room = MOST_ROWS;
    const rows = lanes.flatMap((shown) => {
      const [first, end] = rowsInView(shown);
      const depths = Math.min(end - first, room);
      room -= Math.max(0, depths);
      return depths > 0 ? [[shown.lane.process, shown.lane.track, first, depths].join(".")] : [];
    });
    this.wanted = withQuery(runPath(this.run, "picture"), {
      from: Math.floor(view.from - MARGIN * view.span),
      to: Math.ceil(view.to + MARGIN * view.span),
      pixels: Math.min(8192, Math.ceil((view.pixels * (1 + 2 * MARGIN)) / CELL_WIDTH)),
      rows: rows.join(","),
      search,
    });
    if (!this.busy && !this.isCurrent) void this.fetch();
  }

  private async fetch(): Promise<void> {
    this.busy = true;
    const url = this.wanted;
    try {
      const picture = await get<Picture>(url, {}, this.signal);
      this.from = picture.from_ns;
      this.names = picture.names.map(([text, kind, matches]) => ({ text, kind, matches }));
      this.rows = new Map(picture.rows.map((row) => [`${row.process}.${row.track}.${row.depth}`, row]));
      this.held = url;
      this.busy = false;
      this.onOutcome(null);
    } catch (error) {
      if (this.signal.aborted) return;
      this.onOutcome(error);
      setTimeout(() => this.signal.aborted || this.fetch(), 2000);
    }
  }
}
