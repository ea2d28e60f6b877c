// All that the timeline shows, which is also all that its URL holds.
import { get, type Query, runPath } from "../api";
import { toast } from "../parts/feedback";
import { numberIn } from "../route";
import type { Run, Slice, SlicePlace } from "../types";
import { Layout } from "./layout";
import { Pictures } from "./pictures";
import { type Span, Viewport } from "./viewport";

export interface Range extends Span {
  /** PROCESS or PROCESS.TRACK. None stands for all. */
  tracks: string[];
}

export interface Listener {
  /** Something must be drawn anew. */
  changed(): void;
  laidOut(): void;
  selected(): void;
  pictured(error: unknown): void;
  reveal(process: number, track: number, depth: number): void;
}

export function spanOf({ start_ns: start, duration_ns: length }: SlicePlace): Span {
  return { from: start, to: start + length };
}

function spanIn(query: URLSearchParams, key: string): Span | null {
  const [from = Number.NaN, to = Number.NaN] = (query.get(key) ?? "").split(",").map(Number);
  return Number.isSafeInteger(from) && Number.isSafeInteger(to) && from <= to ? { from, to } : null;
}

export class Model {
  readonly view: Viewport;
  readonly layout: Layout;
  readonly pictures: Pictures;
  selected: Slice | null = null;
  range: Range | null = null;
  mark: Span | null;
  search: string;
  /** Rises with each choice, so that the late answer to an earlier one is dropped. */
  private choices = 0;

  constructor(
    readonly run: Run,
    query: URLSearchParams,
    readonly signal: AbortSignal,
    private readonly listener: Listener,
  ) {
    this.view = new Viewport(run.duration_ns, () => listener.changed());
    this.layout = new Layout(run, query, signal, () => listener.laidOut());
    this.pictures = new Pictures(run.name, signal, (error) => listener.pictured(error));
    this.mark = spanIn(query, "mark");
    this.search = query.get("search") ?? "";
  }

  toQuery(): Query {
    const { view, selected, range, mark, search } = this;
    const spell = (span: Span | null): string => (span ? `${Math.round(span.from)},${Math.round(span.to)}` : "");
    const slice = selected && `${selected.process}.${selected.id}`;
    return {
      view: spell(view),
      ...this.layout.toQuery(),
      slice,
      range: spell(range),
      tracks: range?.tracks.join(","),
      mark: spell(mark),
      search,
    };
  }

  /** Shows what a URL says: a view that was left there, or a place that another page points at. */
  async restore(query: URLSearchParams): Promise<void> {
    await this.layout.update();
    const [view, range] = [spanIn(query, "view"), spanIn(query, "range")];
    if (view) this.view.show(view);
    if (range) this.selectRange({ ...range, tracks: (query.get("tracks") ?? "").split(",").filter(Boolean) });
    const [process, id] = (query.get("slice") ?? "").split(".");
    if (id) await this.select({ process, id });
    if (query.has("process") || query.has("name")) await this.goToPlace(query);
  }

  private async goToPlace(query: URLSearchParams): Promise<void> {
    const [process, start, duration] = ["process", "start", "duration"].map((key) => numberIn(query, key));
    const name = query.get("name");
    const slice = name || start !== undefined ? await this.select({ process, name, start, duration }) : null;
    if (slice) {
      await this.reveal(slice);
      const launch = slice.launch && spanOf(slice.launch);
      const near = launch && slice.start_ns - launch.from < 4 * slice.duration_ns;
      this.view.frame({ ...spanOf(slice), ...(near && { from: Math.min(launch.from, slice.start_ns) }) }, 0.4);
      return;
    }
    if (name) toast(`The timeline has no slice called ${name}.`);
    if (process === undefined) return;
    await this.layout.uncover([{ process, track: 0, depth: 0 }]);
    this.listener.reveal(process, 0, 0);
    if (start === undefined) return;
    this.mark = { from: start, to: start + (duration ?? 0) };
    this.view.frame(this.mark, 0.4);
  }

  /** Selects the slice that a call of the API finds, or nothing. Null also if the user has since chosen again. */
  async select<Reply extends { slice: Slice | null }>(
    query: Query,
    call = "slice",
    onReply?: (reply: Reply) => void,
  ): Promise<Slice | null> {
    const choice = ++this.choices;
    const reply = await get<Reply>(runPath(this.run.name, call), query, this.signal);
    if (reply.slice) await this.layout.load([reply.slice.process]);
    if (choice !== this.choices) return null;
    onReply?.(reply);
    this.setSelection(reply.slice, null);
    return reply.slice;
  }

  selectRange(range: Range | null): void {
    this.choices++;
    this.setSelection(null, range);
  }

  /** Selects a slice, and brings it into view. */
  async goTo({ process, id }: Pick<SlicePlace, "process" | "id">): Promise<void> {
    const slice = await this.select({ process, id });
    if (slice) await this.reveal(slice);
  }

  async goToNeighbour(direction: 1 | -1): Promise<void> {
    const from = this.selected;
    if (!from || from.id + direction < 0) return;
    const query = { process: from.process, id: from.id + direction };
    const { slice } = await get<{ slice: Slice | null }>(runPath(this.run.name, "slice"), query, this.signal);
    if (this.selected !== from || slice?.track !== from.track || slice.depth !== from.depth) return;
    this.setSelection(slice, null);
    await this.reveal(slice);
  }

  async reveal(slice: Slice): Promise<void> {
    await this.layout.uncover(slice.launch ? [slice, slice.launch] : [slice]);
    this.listener.reveal(slice.process, slice.track, slice.depth);
    this.view.reveal(spanOf(slice));
  }

  get selectedSpan(): Span | null {
    return this.selected ? spanOf(this.selected) : this.range;
  }

  toggleMark(): void {
    const span = this.selectedSpan;
    this.mark =
      span && (span.from !== this.mark?.from || span.to !== this.mark.to) ? { from: span.from, to: span.to } : null;
    this.listener.changed();
  }

  private setSelection(slice: Slice | null, range: Range | null): void {
    Object.assign(this, { selected: slice, range });
    this.listener.selected();
    this.listener.changed();
  }
}
