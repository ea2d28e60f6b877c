// The timeline's keys, which views/keys.ts lists.
import { attempt, hideTooltip } from "../parts/feedback";
import type { Model } from "./model";
import type { Pointer } from "./pointer";
import type { Search } from "./search";

// A tap moves as far as holding the key does in this time. Holding it longer goes on smoothly.
const TAP_MS = 170;

export function listenToKeys(model: Model, pointer: Pointer, search: Search): void {
  const { view, signal } = model;
  // By the key's place, so that these stay together on every layout.
  const moves: Record<string, (milliseconds: number) => void> = {
    KeyW: (time) => view.zoom(Math.exp(-time / 400), pointer.x),
    KeyS: (time) => view.zoom(Math.exp(time / 400), pointer.x),
    KeyA: (time) => view.pan((-time * view.pixels) / 1200),
    KeyD: (time) => view.pan((time * view.pixels) / 1200),
  };
  const follow = (end: "from" | "to"): void => {
    const arrow = model.selected?.arrows.find(({ to }) => (to.id === model.selected?.id) === (end === "from"));
    if (arrow) void attempt(() => model.goTo(arrow[end]));
  };
  const actions: Record<string, (event: KeyboardEvent) => unknown> = {
    f: () => view.frame(model.selectedSpan ?? model.mark ?? view.whole, 0.8),
    "0": () => view.show(view.whole),
    m: () => model.toggleMark(),
    n: (event) => search.step(event.shiftKey ? "previous" : "next"),
    ",": () => attempt(() => model.goToNeighbour(-1)),
    ".": () => attempt(() => model.goToNeighbour(1)),
    "[": () => follow("from"),
    "]": () => follow("to"),
    escape: () => model.selectRange(null),
  };

  /** For each key that is down, until when its movement has been made. */
  const held = new Map<string, number>();
  let gliding = false;
  const glide = (): void => {
    const now = performance.now();
    for (const [code, until] of held) {
      if (now <= until) continue;
      moves[code]?.(Math.min(now - until, 100));
      held.set(code, now);
    }
    gliding = held.size > 0 && !signal.aborted;
    if (gliding) requestAnimationFrame(glide);
  };
  const press = (event: KeyboardEvent): void => {
    const typing = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
    if (typing || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
    const [move, action] = [moves[event.code], actions[event.key.toLowerCase()]];
    if (!move && !action) return;
    event.preventDefault();
    hideTooltip();
    if (!move) {
      action?.(event);
    } else if (!held.has(event.code)) {
      move(TAP_MS);
      held.set(event.code, performance.now() + TAP_MS);
      if (!gliding) glide();
    }
  };
  document.addEventListener("keydown", press, { signal });
  document.addEventListener("keyup", (event) => held.delete(event.code), { signal });
  window.addEventListener("blur", () => held.clear(), { signal });
}
