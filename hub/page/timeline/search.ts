// Finds slices by name, one after the other.
import { count } from "../format";
import { button, h, searchBox } from "../parts/dom";
import { attempt } from "../parts/feedback";
import type { Slice } from "../types";
import type { Model } from "./model";

interface Found {
  matches: number;
  wrapped: boolean;
  slice: Slice | null;
}

export class Search {
  readonly element: HTMLElement;
  private readonly tally = h("span", { className: "muted", role: "status" });

  constructor(
    private readonly model: Model,
    onChange: () => void,
    leave: () => void,
  ) {
    const input = searchBox("Search slices", model.search, (text) => {
      model.search = text;
      this.tally.textContent = text && "Enter for the next";
      onChange();
    });
    input.onkeydown = (event) => {
      if (event.key === "Enter") this.step(event.shiftKey ? "previous" : "next");
      if (event.key !== "Escape") return;
      event.preventDefault();
      leave();
    };
    const previous = button({ icon: "up", title: "Previous match", quiet: true }, () => this.step("previous"));
    const next = button({ icon: "down", title: "Next match", quiet: true }, () => this.step("next"));
    this.element = h("span", { className: "actions", role: "search" }, input, previous, next, this.tally);
  }

  /** Goes on from the selection, or else from the edge of the view. */
  step(direction: "next" | "previous"): void {
    const { selected, view, search: text } = this.model;
    if (!text) return;
    const edge = Math.round(direction === "next" ? view.from : view.to);
    const from = { start: selected?.start_ns ?? edge, process: selected?.process, id: selected?.id };
    void attempt(async () => {
      const slice = await this.model.select<Found>({ text, direction, ...from }, "search", ({ matches, wrapped }) => {
        const again = wrapped && matches > 1 ? `, from the ${direction === "next" ? "start" : "end"} again` : "";
        this.tally.textContent = matches === 0 ? "No match" : `${count(matches, "match", "matches")}${again}`;
      });
      if (slice) await this.model.reveal(slice);
    });
  }
}
