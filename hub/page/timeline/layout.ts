// Which tracks are shown, in what order and how tall.
import { get, runPath } from "../api";
import type { Run, Track } from "../types";

export const ROW_HEIGHT = 19;
export const LANE_PADDING = 4;
/** A track shows this many rows until it is unfolded. */
export const FOLDED_ROWS = 8;
const COUNTER_HEIGHT = 44;
const OPEN_AT_FIRST = 6;
const PROCESSES_IN_REQUEST = 256;

/** A process's heading, or one of its tracks. The heading of a closed process shows the top of its first track. */
export interface Lane {
  process: number;
  track: number;
  isHeading: boolean;
  info: Track | null;
  rows: number;
  top: number;
  height: number;
}

export function trackKey({ process, track }: { process: number; track: number }): string {
  return `${process}.${track}`;
}

function setIn(query: URLSearchParams, key: string): Set<string> {
  return new Set((query.get(key) ?? "").split(",").filter(Boolean));
}

function toggle(set: Set<string>, key: string): void {
  if (!set.delete(key)) set.add(key);
}

function stack(lanes: Omit<Lane, "top">[]): Lane[] {
  let bottom = 0;
  return lanes.map((lane) => {
    bottom += lane.height;
    return { ...lane, top: bottom - lane.height };
  });
}

export class Layout {
  lanes: Lane[] = [];
  pinnedLanes: Lane[] = [];
  readonly pinned: Set<string>;
  readonly unfolded: Set<string>;
  private open: Set<string>;
  private readonly tracks = new Map<number, Track[]>();

  constructor(
    private readonly run: Run,
    query: URLSearchParams,
    private readonly signal: AbortSignal,
    private readonly onChange: () => void,
  ) {
    this.pinned = setIn(query, "pin");
    this.unfolded = setIn(query, "deep");
    const open = query.get("open") ?? (run.processes.length <= OPEN_AT_FIRST && !query.has("process") ? "all" : "");
    this.open = open === "all" ? this.everyProcess() : setIn(query, "open");
  }

  toQuery(): Record<string, string> {
    const open = this.allOpen ? "all" : [...this.open].join(",") || "none";
    return { open, pin: [...this.pinned].join(","), deep: [...this.unfolded].join(",") };
  }

  get allOpen(): boolean {
    return this.run.processes.every((_, process) => this.isOpen(process));
  }

  isOpen(process: number): boolean {
    return this.open.has(String(process));
  }

  trackAt(process: number, track: number): Track | undefined {
    return this.tracks.get(process)?.[track];
  }

  toggleProcess(process: number): Promise<void> {
    toggle(this.open, String(process));
    return this.update();
  }

  toggleAll(): Promise<void> {
    this.open = this.allOpen ? new Set() : this.everyProcess();
    return this.update();
  }

  toggleTrack(set: "pinned" | "unfolded", lane: Lane): Promise<void> {
    toggle(this[set], trackKey(lane));
    return this.update();
  }

  /** Opens whatever hides these rows. */
  uncover(places: { process: number; track: number; depth: number }[]): Promise<void> {
    for (const place of places) {
      if (!this.pinned.has(trackKey(place))) this.open.add(String(place.process));
      if (place.depth >= FOLDED_ROWS) this.unfolded.add(trackKey(place));
    }
    return this.update();
  }

  /** Fetches the tracks that are needed, and lays them out. */
  async update(): Promise<void> {
    const pins = [...this.pinned].map((key) => key.split(".").map(Number));
    const wanted = [...new Set([...this.open, ...pins.map(([process]) => String(process))])].map(Number);
    await this.load(wanted);
    this.pinnedLanes = stack(pins.flatMap(([process = -1, track = -1]) => this.laneOf(process, track)));
    this.lanes = stack(
      this.run.processes.flatMap(({ first_track: first }, process) => {
        const tracks = this.isOpen(process) ? (this.tracks.get(process) ?? []) : [];
        const info = this.isOpen(process) || first?.style === "counter" ? null : first;
        const heading = {
          process,
          track: 0,
          isHeading: true,
          info,
          rows: info ? 1 : 0,
          height: ROW_HEIGHT + 2 * LANE_PADDING,
        };
        return [
          heading,
          ...tracks.flatMap((_, track) =>
            this.pinned.has(trackKey({ process, track })) ? [] : this.laneOf(process, track),
          ),
        ];
      }),
    );
    this.onChange();
  }

  /** Makes trackAt know these processes. */
  async load(wanted: number[]): Promise<void> {
    const missing = wanted.filter((process) => this.run.processes[process] && !this.tracks.has(process));
    for (let first = 0; first < missing.length; first += PROCESSES_IN_REQUEST) {
      const some = missing.slice(first, first + PROCESSES_IN_REQUEST);
      const path = runPath(this.run.name, "tracks");
      const { tracks } = await get<{ tracks: (Track & { process: number })[] }>(
        path,
        { process: some.join(",") },
        this.signal,
      );
      for (const process of some) this.tracks.set(process, []);
      for (const track of tracks) this.tracks.get(track.process)?.push(track);
    }
  }

  private everyProcess(): Set<string> {
    return new Set(this.run.processes.map((_, process) => String(process)));
  }

  private laneOf(process: number, track: number): Omit<Lane, "top">[] {
    const info = this.trackAt(process, track);
    if (!info) return [];
    const rows = this.unfolded.has(trackKey({ process, track })) ? info.depths : Math.min(info.depths, FOLDED_ROWS);
    const height = info.style === "counter" ? COUNTER_HEIGHT : rows * ROW_HEIGHT + 2 * LANE_PADDING;
    return [{ process, track, isHeading: false, info, rows, height }];
  }
}
