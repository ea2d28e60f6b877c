// The journal: who captured, uploaded, changed and deleted what.
import { get, poll } from "../api";
import { date } from "../format";
import { fill, h, searchBox, spacer } from "../parts/dom";
import { emptyState, faultSlot } from "../parts/feedback";
import { Table } from "../parts/table";
import { type Context, runLink } from "../route";
import type { JournalEntry } from "../types";

const SHOWN = 500;

export function showActivity(main: HTMLElement, context: Context): void {
  let entries: JournalEntry[] = [];
  let last = "";
  const table = new Table<JournalEntry>({
    label: "Activity",
    columns: [
      { title: "When", width: "210px", key: (entry) => entry.unix_ms, cell: (entry) => date(entry.unix_ms) },
      { title: "Who", width: "minmax(110px, 1fr)", key: (entry) => entry.user, cell: (entry) => entry.user },
      {
        title: "Action",
        width: "100px",
        key: (entry) => entry.action,
        cell: (entry) => h("span", "chip", entry.action),
      },
      { title: "Run", width: "220px", cell: (entry) => entry.run && h("a", { href: runLink(entry.run) }, entry.run) },
      {
        title: "What",
        width: "minmax(200px, 4fr)",
        cell: (entry) => [entry.detail, entry.processes.join(", ")].filter(Boolean).join(": "),
      },
    ],
    empty: () =>
      emptyState("Nothing here", "A hub's captures, incidents, rules, uploads, labels and deletions are listed here."),
  });
  const filter = (): void => {
    const text = search.value.trim().toLowerCase();
    table.setRows(entries.filter((entry) => Object.values(entry).join(" ").toLowerCase().includes(text)));
  };
  const search = searchBox("Filter", "", filter);
  const [fault, showFault] = faultSlot();
  const heading = h(
    "div",
    "heading",
    h("h1", "", "Activity"),
    h("span", "muted", `The last ${SHOWN} actions on this logdir`),
    spacer(),
    search,
  );
  fill(main, h("div", "page full", heading, fault, h("div", "card grow", table.element)));
  const refresh = async (): Promise<void> => {
    ({ entries } = await get<{ entries: JournalEntry[] }>("api/journal", { limit: SHOWN }, context.signal));
    if (JSON.stringify(entries) !== last) filter();
    last = JSON.stringify(entries);
  };
  poll(context.signal, 5000, refresh, showFault);
}
