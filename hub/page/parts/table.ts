// A sortable table that holds only the rows in view, so that its length costs nothing.
import { clamp } from "../format";
import type { Kind } from "../types";
import { type Child, fill, h, refill } from "./dom";
import { icon } from "./icons";
import { sliceColor } from "./theme";

export interface Column<Row> {
  title: string;
  /** In place of the title. */
  heading?: HTMLElement;
  /** A track of a CSS grid. */
  width: string;
  numeric?: boolean;
  key?: (row: Row) => number | string;
  cell: (row: Row) => Child;
}

export interface TableOptions<Row> {
  label: string;
  columns: Column<Row>[];
  /** A column's title, after a minus sign for falling order. */
  sort?: string;
  onSort?: (sort: string) => void;
  /** For a click, Enter or the space bar. `place` is among the sorted rows. */
  onPick?: (row: Row, place: number, extend: boolean) => void;
  isSelected?: (row: Row) => boolean;
  /** Shown while there are no rows. */
  empty?: () => Child;
}

const ROW_HEIGHT = 32;
const SPARE_ROWS = 6;
const collator = new Intl.Collator("en", { numeric: true });

export class Table<Row> {
  readonly element: HTMLElement;
  /** In the order shown. */
  rows: Row[] = [];
  private given: Row[] = [];
  private readonly head = h("div", { className: "head", role: "row" });
  private readonly body = h("div", { className: "body", role: "rowgroup" });
  private readonly blank = h("div");
  private readonly shown = new Map<number, HTMLElement>();
  private sort: string;
  private active = 0;

  constructor(private readonly options: TableOptions<Row>) {
    this.sort = options.sort ?? "";
    const properties = { className: options.onPick ? "table pickable" : "table", role: "grid", tabIndex: 0 };
    this.element = h("div", { ...properties, ariaLabel: options.label }, this.head, this.body, this.blank);
    this.element.style.setProperty("--columns", options.columns.map((column) => column.width).join(" "));
    this.element.onscroll = () => this.showVisible();
    this.element.onkeydown = (event) => this.onKey(event);
    new ResizeObserver(() => this.showVisible()).observe(this.element);
  }

  setRows(rows: Row[]): void {
    this.given = rows;
    const falling = this.sort.startsWith("-");
    const key = this.options.columns.find((column) => column.title === this.sort.replace(/^-/, ""))?.key;
    const compare = (a: number | string, b: number | string): number =>
      typeof a === "number" && typeof b === "number" ? a - b : a === b ? 0 : collator.compare(String(a), String(b));
    this.rows = !key
      ? rows
      : rows
          .map((row) => ({ row, key: key(row) }))
          .sort((a, b) => (falling ? compare(b.key, a.key) : compare(a.key, b.key)))
          .map(({ row }) => row);
    this.active = clamp(this.active, 0, rows.length - 1);
    this.body.style.height = `${rows.length * ROW_HEIGHT}px`;
    this.element.ariaRowCount = String(rows.length + 1);
    refill(
      this.head,
      this.options.columns.map((column) => this.heading(column)),
    );
    fill(this.blank, rows.length === 0 && this.options.empty?.());
    this.redraw();
  }

  /** For when rows look different, but are the same. */
  redraw(): void {
    this.shown.clear();
    fill(this.body);
    this.showVisible();
  }

  private heading(column: Column<Row>): HTMLElement {
    const [rising, falling] = [column.title, `-${column.title}`];
    const onclick = (): void => {
      const [first, second] = column.numeric ? [falling, rising] : [rising, falling];
      this.sort = this.sort === first ? second : first;
      this.options.onSort?.(this.sort);
      this.element.scrollTop = 0;
      this.setRows(this.given);
    };
    const ariaSort = this.sort === rising ? "ascending" : this.sort === falling ? "descending" : undefined;
    const mark = ariaSort && icon(ariaSort === "ascending" ? "up" : "down");
    const title = column.key ? h("button", { name: column.title, onclick }, column.title, mark) : column.title;
    return h(
      "div",
      { className: column.numeric ? "numeric" : "", role: "columnheader", ariaSort },
      column.heading ?? title,
    );
  }

  private showVisible(): void {
    const { scrollTop, clientHeight } = this.element;
    const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const end = Math.min(this.rows.length, Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + SPARE_ROWS);
    for (const [place, element] of this.shown) {
      if (place >= first && place < end) continue;
      element.remove();
      this.shown.delete(place);
    }
    this.rows.slice(first, end).forEach((row, offset) => {
      const place = first + offset;
      if (this.shown.has(place)) return;
      const element = this.makeRow(row, place);
      this.body.insertBefore(
        element,
        [...this.body.children].find((other) => Number(other.ariaRowIndex) > place + 2) ?? null,
      );
      this.shown.set(place, element);
    });
  }

  private makeRow(row: Row, place: number): HTMLElement {
    const cells = this.options.columns.map((column) => {
      const content = column.cell(row);
      const title = typeof content === "string" && content.length > 16 ? content : undefined;
      return h("div", { className: column.numeric ? "numeric" : "", role: "gridcell", title }, content);
    });
    return h(
      "div",
      {
        className: place === this.active ? "row active" : "row",
        role: "row",
        ariaRowIndex: String(place + 2),
        ariaSelected: this.options.isSelected?.(row).toString(),
        style: { top: `${place * ROW_HEIGHT}px` },
        onclick: (event) => {
          if (event.target instanceof HTMLAnchorElement) return;
          this.active = place;
          this.element.focus({ preventScroll: true });
          this.options.onPick?.(row, place, event.shiftKey);
        },
      },
      cells,
    );
  }

  private onKey(event: KeyboardEvent): void {
    const row = this.rows[this.active];
    if (event.target !== this.element || row === undefined) return;
    const page = Math.floor(this.element.clientHeight / ROW_HEIGHT) - 1;
    const moves: Record<string, number> = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      End: Infinity,
      Home: -Infinity,
    };
    const move = moves[event.key];
    if (move === undefined && event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    if (move === undefined) {
      this.options.onPick?.(row, this.active, event.shiftKey);
      return;
    }
    this.active = clamp(this.active + move, 0, this.rows.length - 1);
    const top = this.active * ROW_HEIGHT;
    this.element.scrollTop = clamp(this.element.scrollTop, top + 2 * ROW_HEIGHT - this.element.clientHeight, top);
    this.redraw();
  }
}

export function swatch(name: string, kind: Kind): HTMLElement {
  return h("i", { className: "swatch", style: { background: sliceColor(name, kind) } });
}

/** The first two columns of any table of calls. */
export function nameColumns<Row extends { name: string; kind: Kind }>(): Column<Row>[] {
  return [
    {
      title: "Name",
      width: "minmax(220px, 3fr)",
      key: (row) => row.name,
      cell: (row) => [swatch(row.name, row.kind), h("span", { className: "code", title: row.name }, row.name)],
    },
    { title: "Kind", width: "124px", key: (row) => row.kind, cell: (row) => h("span", "muted", row.kind) },
  ];
}

export function numberColumn<Row>(
  title: string,
  key: (row: Row) => number,
  spell: (value: number) => Child,
  width = "104px",
): Column<Row> {
  return { title, width, numeric: true, key, cell: (row) => spell(key(row)) };
}
