// The timeline: one canvas under the lanes' headers, a toolbar above, and the details below.
import { button, fill, h, repaintWith, segmented, spacer } from "../parts/dom";
import { attempt, faultSlot, toast } from "../parts/feedback";
import { type Context, numberIn, remember } from "../route";
import type { Run } from "../types";
import { showKeys } from "../views/keys";
import { Details } from "./details";
import { listenToKeys } from "./keyboard";
import { type Listener, Model } from "./model";
import { paintStage } from "./paint";
import { Pane } from "./pane";
import { Pointer } from "./pointer";
import { Search } from "./search";

// Browsers limit how often the URL may change.
const URL_DELAY_MS = 150;

class Timeline implements Listener {
  readonly element: HTMLElement;
  private readonly model: Model;
  private readonly canvas = h("canvas");
  private readonly corner = h("span", "cut muted");
  private readonly stage = h("div", {
    className: "stage",
    role: "application",
    ariaLabel: "Timeline. Press ? for its keys",
    ariaBusy: "true",
  });
  private readonly pinned: Pane;
  private readonly tracks: Pane;
  private readonly details: Details;
  private readonly fault = faultSlot();
  private readonly openAll = button({ label: "Open all", quiet: true }, () =>
    attempt(() => this.model.layout.toggleAll()),
  );
  private ready = false;
  private frame = 0;
  private urlTimer = 0;

  constructor(
    run: Run,
    private readonly context: Context,
  ) {
    const changed = (): void => this.changed();
    this.model = new Model(run, context.query, context.signal, this);
    this.pinned = new Pane(true, run, this.model.layout, changed);
    this.tracks = new Pane(false, run, this.model.layout, changed);
    this.details = new Details(this.model);
    const pointer = new Pointer(this.stage, [this.pinned, this.tracks], this.model, changed);
    const search = new Search(this.model, changed, () => this.tracks.element.focus());
    listenToKeys(this.model, pointer, search);
    fill(
      this.stage,
      this.canvas,
      h("div", "ruler", h("div", "corner", this.openAll, this.corner)),
      this.pinned.element,
      this.tracks.element,
    );
    this.element = h("div", "timeline", this.toolbar(search, pointer), this.fault[0], this.stage, this.details.element);
    repaintWith(this.stage, context.signal, changed);
  }

  /** To be called once the element is on the page. */
  async start(): Promise<void> {
    this.model.view.width = this.stage.clientWidth;
    await attempt(() => this.model.restore(this.context.query));
    const scroll = numberIn(this.context.query, "y");
    if (scroll !== undefined) this.tracks.element.scrollTop = scroll;
    this.tracks.element.focus({ preventScroll: true });
    this.ready = true;
    this.changed();
  }

  changed(): void {
    if (!this.ready || this.context.signal.aborted) return;
    this.model.view.width = this.tracks.element.clientWidth;
    this.model.pictures.want(this.model.view, [...this.pinned.inView(), ...this.tracks.inView()], this.model.search);
    this.stage.ariaBusy = "true";
    this.frame ||= requestAnimationFrame(() => this.paint());
    clearTimeout(this.urlTimer);
    this.urlTimer = setTimeout(() => this.remember(), URL_DELAY_MS);
  }

  laidOut(): void {
    const { layout } = this.model;
    this.pinned.setLanes(layout.pinnedLanes);
    this.tracks.setLanes(layout.lanes);
    this.openAll.textContent = layout.allOpen ? "Close all" : "Open all";
    this.changed();
  }

  selected(): void {
    this.details.update();
    // The panel may have come up over what was clicked.
    const slice = this.model.selected;
    if (slice && this.ready) this.reveal(slice.process, slice.track, slice.depth);
  }

  pictured(error: unknown): void {
    this.fault[1](error);
    if (error) return;
    this.changed();
    // The picture is what the user is waiting for, so it is not left until the next frame begins.
    cancelAnimationFrame(this.frame);
    this.paint();
  }

  reveal(process: number, track: number, depth: number): void {
    for (const pane of [this.pinned, this.tracks]) pane.reveal(process, track, depth);
  }

  private paint(): void {
    this.frame = 0;
    const panes = [this.pinned, this.tracks];
    for (const pane of panes) pane.showHeaders();
    paintStage(this.canvas, this.stage.clientHeight, this.model, panes);
    const top = this.tracks.inView()[0]?.lane;
    const above = top && !top.isHeading ? (this.model.run.processes[top.process]?.name ?? "") : "";
    if (this.corner.textContent !== above) this.corner.textContent = above;
    this.stage.ariaBusy = String(!this.model.pictures.isCurrent);
  }

  private remember(): void {
    remember(this.context, { ...this.model.toQuery(), y: Math.round(this.tracks.element.scrollTop) || "" });
  }

  private async copyLink(): Promise<void> {
    this.remember();
    await navigator.clipboard.writeText(location.href);
    toast("The link to this view is copied.");
  }

  private toolbar(search: Search, pointer: Pointer): HTMLElement {
    const { view } = this.model;
    const keys = ["W", "A", "S", "D"].map((key) => h("kbd", "", key));
    return h(
      "div",
      "toolbar",
      search.element,
      spacer(),
      h(
        "button",
        { className: "button quiet hint", onclick: showKeys },
        keys,
        "zoom and pan",
        h("kbd", "", "?"),
        "all keys",
      ),
      segmented<Pointer["tool"]>(
        "What dragging does",
        [
          ["pan", "Pan"],
          ["select", "Select"],
        ],
        "pan",
        (tool) => Object.assign(pointer, { tool }),
      ),
      h(
        "span",
        "segmented",
        button({ icon: "minus", title: "Zoom out" }, () => view.zoom(2)),
        button({ label: "Fit", title: "Show the whole run" }, () => view.show(view.whole)),
        button({ icon: "plus", title: "Zoom in" }, () => view.zoom(0.5)),
      ),
      button({ label: "Copy link", icon: "link" }, () => attempt(() => this.copyLink())),
    );
  }
}

export function showTimeline(host: HTMLElement, context: Context, run: Run): Promise<void> {
  const timeline = new Timeline(run, context);
  fill(host, timeline.element);
  return timeline.start();
}
