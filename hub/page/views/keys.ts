// The list of keys.
import { h } from "../parts/dom";
import { showDialog } from "../parts/feedback";

const KEYS: Record<string, [keys: string, effect: string][]> = {
  Everywhere: [
    ["/", "Search or filter"],
    ["↑ ↓ Enter", "Move through a table, and pick a row"],
    ["?", "This list"],
  ],
  Timeline: [
    ["W S", "Zoom in and out, around the pointer"],
    ["A D", "Pan left and right"],
    ["F", "Zoom to the selection"],
    ["0", "Show the whole run"],
    ["M", "Mark the selection, or remove the mark"],
    ["N Shift+N", "Next and previous match. In the search box, Enter and Shift+Enter"],
    [", .", "Previous and next slice of the row"],
    ["[ ]", "Follow an arrow back or forward"],
    ["Esc", "Select nothing"],
    ["Drag", "Pan"],
    ["Shift+Drag", "Select a range, for its statistics. On the ruler, of all tracks"],
    ["Ctrl+Wheel", "Zoom. On the ruler, the wheel alone"],
  ],
};

export function showKeys(): void {
  const sections = Object.entries(KEYS).map(([title, keys]) => [
    h("h3", "", title),
    h(
      "dl",
      "keys",
      keys.map(([names, effect]) => [
        h(
          "dt",
          "",
          names.split(" ").map((key) => h("kbd", "", key)),
        ),
        h("dd", "", effect),
      ]),
    ),
  ]);
  showDialog("Keys", sections);
}
