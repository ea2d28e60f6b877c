// Builds elements. Strings only ever become text nodes, so nothing from a trace can be taken for markup.
import { type IconName, icon } from "./icons";

export type Child = Node | string | false | null | undefined | Child[];

type Properties<E> = Partial<Omit<E, "style" | "innerHTML" | "outerHTML">> & { style?: Partial<CSSStyleDeclaration> };

function nodes(children: Child[]): (Node | string)[] {
  return children.flatMap((child) => (Array.isArray(child) ? nodes(child) : child ? [child] : []));
}

/** `properties` may be just the class. */
export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: string | Properties<HTMLElementTagNameMap[Tag]> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  if (typeof properties === "string") {
    if (properties) element.className = properties;
  } else {
    const { style, ...rest } = properties;
    for (const [key, value] of Object.entries(rest)) if (value !== undefined) Reflect.set(element, key, value);
    Object.assign(element.style, style);
  }
  for (const node of nodes(children)) element.append(node);
  return element;
}

export function fill(parent: Element, ...children: Child[]): void {
  parent.replaceChildren(...nodes(children));
}

/** Like fill. If a control inside had the focus, the new one with the same `name` gets it. */
export function refill(parent: Element, ...children: Child[]): void {
  const focused = parent.contains(document.activeElement) && document.activeElement?.getAttribute("name");
  fill(parent, ...children);
  if (focused) parent.querySelector<HTMLElement>(`[name="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

interface ButtonLook {
  label?: string;
  icon?: IconName;
  title?: string;
  name?: string;
  primary?: boolean;
  danger?: boolean;
  quiet?: boolean;
  pressed?: boolean;
}

export function button(look: ButtonLook, onclick: () => unknown): HTMLButtonElement {
  const classes = [
    "button",
    look.primary && "primary",
    look.danger && "danger",
    look.quiet && "quiet",
    !look.label && "square",
  ];
  return h(
    "button",
    {
      type: "button",
      className: classes.filter(Boolean).join(" "),
      title: look.title,
      name: look.name,
      ariaLabel: look.label ? undefined : look.title,
      ariaPressed: look.pressed?.toString(),
      onclick: () => void onclick(),
    },
    look.icon && icon(look.icon),
    look.label,
  );
}

export function downloadLink(href: string, label: string): HTMLElement {
  return h("a", { className: "button", href, download: "" }, icon("download"), label);
}

export function searchBox(placeholder: string, value: string, onChange: (text: string) => void): HTMLInputElement {
  const input = h("input", { type: "search", placeholder, ariaLabel: placeholder, value, spellcheck: false });
  input.oninput = () => onChange(input.value.trim());
  return input;
}

export function select(
  label: string,
  options: [value: string, text: string][],
  chosen: string,
  onChange: (value: string) => void,
): HTMLSelectElement {
  const items = options.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  const element = h("select", { ariaLabel: label }, items);
  element.onchange = () => onChange(element.value);
  return element;
}

/** A row of buttons of which one is pressed. */
export function segmented<T extends string>(
  label: string,
  options: [value: T, text: string][],
  chosen: T,
  onChange: (value: T) => void,
): HTMLElement {
  const buttons = options.map(([value, text]) =>
    button({ label: text, name: value, pressed: value === chosen }, () => {
      for (const other of buttons) other.ariaPressed = String(other.name === value);
      onChange(value);
    }),
  );
  return h("div", { className: "segmented", role: "group", ariaLabel: label }, buttons);
}

export function card(title: string, tools: Child, ...content: Child[]): HTMLElement {
  return h("section", { className: "card", ariaLabel: title }, h("header", "", h("h2", "", title), tools), content);
}

export function spacer(): HTMLElement {
  return h("span", "spacer");
}

/** A figure with a bar for its share. */
export function meter(share: number, text: string): HTMLElement {
  return h("span", "meter", h("span", "", h("i", { style: { width: `${Math.min(100, 100 * share)}%` } })), text);
}

/** Sizes a canvas for the screen's density, clears it, and returns a context that counts in CSS pixels. */
export function prepareCanvas(canvas: HTMLCanvasElement, width: number, height: number): CanvasRenderingContext2D {
  const context = canvas.getContext("2d");
  if (!context) throw new Error("This browser cannot draw on a canvas.");
  const [across, down] = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
  if (canvas.width !== across || canvas.height !== down) {
    Object.assign(canvas, { width: across, height: down });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  }
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  context.font = `11px ${getComputedStyle(canvas).fontFamily}`;
  // Without ligatures, which would make a product of 128x64.
  context.textRendering = "optimizeSpeed";
  context.textBaseline = "middle";
  return context;
}

/** Calls `paint` when the element is first laid out, when its size changes, and when the theme does. */
export function repaintWith(element: Element, signal: AbortSignal, paint: () => void): void {
  const observer = new ResizeObserver(paint);
  observer.observe(element);
  signal.addEventListener("abort", () => observer.disconnect());
  window.addEventListener("themechange", paint, { signal });
}

/** Cuts text to a width, going by its average character. */
export function fitText(context: CanvasRenderingContext2D, text: string, width: number): string {
  const whole = context.measureText(text).width;
  if (whole <= width) return text;
  const kept = Math.floor((text.length * width) / whole) - 2;
  return kept > 0 ? `${text.slice(0, kept)}…` : "";
}
