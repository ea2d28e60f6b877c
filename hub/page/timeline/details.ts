// The panel under the tracks: one slice's facts, or the statistics of a range.
import { get, runPath, withQuery } from "../api";
import { clamp, count, duration, instant, share, sum } from "../format";
import { button, type Child, downloadLink, fill, h, meter, spacer } from "../parts/dom";
import { attempt, emptyState, errorState, loadingState } from "../parts/feedback";
import { nameColumns, numberColumn, swatch, Table } from "../parts/table";
import type { Slice, SlicePlace, Totals } from "../types";
import type { Model, Range } from "./model";
import { trackTitle } from "./pane";

const ARROWS_LISTED = 20;

function facts(title: string, pairs: ([string, Child] | false)[]): Child {
  const rows = pairs.map((pair) => pair && [h("dt", "", pair[0]), h("dd", "", pair[1])]);
  return rows.some(Boolean) && h("div", "", h("h3", "", title), h("dl", "", rows));
}

function delayAfter(launch: SlicePlace, work: SlicePlace): string {
  const delay = work.start_ns - launch.start_ns - launch.duration_ns;
  return delay < 0 ? "Before the call returned" : duration(delay);
}

export class Details {
  readonly element = h("section", { className: "details", ariaLabel: "Details", hidden: true });
  private readonly content = h("div", "content");
  private loading = new AbortController();

  constructor(private readonly model: Model) {
    const grip = h("div", { className: "grip", title: "Drag to resize" });
    grip.onpointerdown = (event) => grip.setPointerCapture(event.pointerId);
    grip.onpointermove = (event) => {
      if (grip.hasPointerCapture(event.pointerId))
        this.element.style.height = `${clamp(innerHeight - event.clientY, 90, innerHeight - 300)}px`;
    };
    fill(this.element, grip, this.content);
  }

  update(): void {
    const { selected, range } = this.model;
    this.loading.abort();
    this.loading = new AbortController();
    this.element.hidden = !selected && !range;
    if (selected) this.showSlice(selected);
    if (range) void this.showRange(range, this.loading.signal);
  }

  private header(...content: Child[]): HTMLElement {
    const { model } = this;
    return h(
      "header",
      "",
      content,
      button(
        { label: "Zoom to it", title: "F", quiet: true },
        () => model.selectedSpan && model.view.frame(model.selectedSpan, 0.8),
      ),
      button({ label: "Mark", title: "M", quiet: true }, () => model.toggleMark()),
      button({ icon: "close", title: "Close", quiet: true }, () => model.selectRange(null)),
    );
  }

  private link(place: SlicePlace): HTMLElement {
    const onclick = () => attempt(() => this.model.goTo(place));
    return h(
      "button",
      { className: "slice-link", title: place.name, onclick },
      swatch(place.name, place.kind),
      h("span", "cut", place.name),
      h("span", "muted", duration(place.duration_ns)),
    );
  }

  private showSlice(slice: Slice): void {
    const { launch, arrows } = slice;
    const process = this.model.run.processes[slice.process];
    const track = this.model.layout.trackAt(slice.process, slice.track);
    const exactly = (time: number): Child => [duration(time), time >= 1000 && h("span", "muted", ` ${count(time)} ns`)];
    const timing = facts("Time", [
      ["Start", instant(slice.start_ns)],
      [
        "Duration",
        [exactly(slice.duration_ns), slice.unfinished && h("span", "chip warning", "still open at the stop")],
      ],
      slice.self_ns !== slice.duration_ns && ["Self time", exactly(slice.self_ns)],
      launch !== null && ["After launch", delayAfter(launch, slice)],
      slice.step !== null && ["Step", String(slice.step)],
      slice.operator !== "" && ["Operator", slice.operator],
      ["Process", [process?.name, process?.rank !== null && process?.host && ` on ${process.host}`]],
      ["Track", track && trackTitle(track)],
    ]);
    // Those that begin with an underscore link events for XProf.
    const args = facts("Arguments", [
      ...slice.args.filter(([key]) => !key.startsWith("_")),
      slice.name.length > 100 && ["name", slice.name],
    ]);
    const list = (title: string, places: SlicePlace[]): Child =>
      places.length > 0 && [h("h3", "", title), places.slice(0, ARROWS_LISTED).map((place) => this.link(place))];
    const incoming = arrows
      .filter(({ from, to }) => to.id === slice.id && from.id !== launch?.id)
      .map(({ from }) => from);
    const outgoing = arrows.filter(({ to }) => to.id !== slice.id).map(({ to }) => to);
    const related = [
      list("Launched by", launch ? [launch, ...launch.inside.toReversed()] : []),
      list("Follows from", incoming),
      list(outgoing.length > ARROWS_LISTED ? `Leads to (the first ${ARROWS_LISTED})` : "Leads to", outgoing),
      list("Inside", slice.inside.toReversed()),
    ];
    const title = [
      swatch(slice.name, slice.kind),
      h("h2", { className: "code cut", title: slice.name }, slice.name),
      h("span", "chip", slice.kind),
      spacer(),
    ];
    fill(this.content, this.header(title), h("div", "facts", timing, args, h("div", "", related)));
  }

  private async showRange(range: Range, signal: AbortSignal): Promise<void> {
    const path = runPath(this.model.run.name, "totals");
    const query = { from: range.from, to: range.to, tracks: range.tracks.join(",") };
    const note = h("span", "muted cut");
    const title = h("h2", "", `${duration(range.to - range.from)} selected`);
    const header = this.header(
      title,
      note,
      spacer(),
      downloadLink(withQuery(path, { ...query, format: "csv" }), "CSV"),
    );
    fill(this.content, header, loadingState("Adding up"));
    try {
      const { slices, names, rows } = await get<Totals>(path, query, signal);
      const whole = Math.max(1, sum(rows.map((row) => row.self_ns)));
      const table = new Table<Totals["rows"][number]>({
        label: "Statistics of the range",
        columns: [
          ...nameColumns<Totals["rows"][number]>(),
          numberColumn(
            "Share",
            (row) => row.self_ns / whole,
            (part) => meter(part, share(part)),
            "150px",
          ),
          numberColumn("Self", (row) => row.self_ns, duration),
          numberColumn("Total", (row) => row.total_ns, duration),
          numberColumn("Calls", (row) => row.calls, count),
          numberColumn("Mean", (row) => row.total_ns / row.calls, duration),
          numberColumn("Shortest", (row) => row.min_ns, duration),
          numberColumn("Longest", (row) => row.max_ns, duration),
        ],
        sort: "-Self",
        empty: () => emptyState("No slice is in this range"),
      });
      const cut = names > rows.length ? `. The CSV has all ${count(names)} names` : "";
      note.textContent = `${count(slices, "slice")} on ${range.tracks.length > 0 ? "the selected" : "all"} tracks, each with its whole duration${cut}`;
      fill(this.content, header, table.element);
      table.setRows(rows);
    } catch (error) {
      if (!signal.aborted)
        fill(
          this.content,
          header,
          errorState(error, () => this.update()),
        );
    }
  }
}
