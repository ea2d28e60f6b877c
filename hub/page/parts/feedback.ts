// How the page tells what is going on: empty, loading and error states, notices, tooltips and dialogs.
import { reloadView } from "../route";
import { button, type Child, fill, h } from "./dom";
import { icon } from "./icons";

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function emptyState(title: string, ...explanation: Child[]): HTMLElement {
  return h(
    "div",
    "state",
    h("h2", "", title),
    explanation.map((line) => line && h("div", "", line)),
  );
}

export function loadingState(text: string): HTMLElement {
  return h("div", { className: "state loading", role: "status" }, h("span", "spinner"), text);
}

export function errorState(error: unknown, retry: () => void = reloadView): HTMLElement {
  const state = emptyState("That did not work", messageOf(error), button({ label: "Try again" }, retry));
  state.role = "alert";
  return state;
}

export function notice(tone: "warning" | "error" | "info", ...content: Child[]): HTMLElement {
  return h(
    "div",
    { className: `notice ${tone}`, role: tone === "error" ? "alert" : "status" },
    icon("alert"),
    h("div", "", content),
  );
}

/** A place for the failure of a task that is repeated, and the function that fills or clears it. */
export function faultSlot(): [HTMLElement, (error: unknown) => void] {
  const slot = h("div", "slot");
  return [
    slot,
    (error) => {
      if (slot.textContent !== (error ? messageOf(error) : ""))
        fill(slot, error ? notice("error", messageOf(error)) : null);
    },
  ];
}

export function toast(text: string, tone: "info" | "error" = "info"): void {
  const shelf = document.querySelector(".toasts") ?? document.body.appendChild(h("div", "toasts"));
  const close = button({ icon: "close", title: "Dismiss", quiet: true }, () => item.remove());
  const item = h("div", { className: `toast ${tone}`, role: tone === "error" ? "alert" : "status" }, text, close);
  shelf.append(item);
  setTimeout(() => item.remove(), tone === "error" ? 15_000 : 4000);
}

/** Runs what the user asked for, and says so if it fails. */
export async function attempt(action: () => Promise<unknown>): Promise<void> {
  try {
    await action();
  } catch (error) {
    if (!(error instanceof DOMException && error.name === "AbortError")) toast(messageOf(error), "error");
  }
}

const tooltip = h("div", { className: "tooltip", role: "tooltip" });

export function showTooltip(x: number, y: number, title: string, ...lines: Child[]): void {
  fill(
    tooltip,
    h("strong", "", title),
    lines.map((line) => line && h("div", "", line)),
  );
  document.body.append(tooltip);
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  tooltip.style.left = `${Math.max(4, Math.min(x + 14, innerWidth - width - 8))}px`;
  tooltip.style.top = `${y + height + 24 > innerHeight ? y - height - 12 : y + 16}px`;
}

export function hideTooltip(): void {
  tooltip.remove();
}

interface DialogAction {
  label: string;
  danger?: boolean;
  /** The dialog stays open, with the reason, if this fails. */
  run: () => Promise<unknown>;
}

export function showDialog(title: string, content: Child, action?: DialogAction): void {
  const [fault, showFault] = faultSlot();
  const submit = action && h("button", `button ${action.danger ? "danger" : "primary"}`, action.label);
  const close = button({ label: action ? "Cancel" : "Close" }, () => dialog.close());
  const form = h("form", "", h("h2", "", title), content, fault, h("footer", "", close, submit));
  form.onsubmit = (event) => {
    event.preventDefault();
    if (!action || !submit || submit.disabled) return;
    submit.disabled = true;
    action
      .run()
      .then(() => dialog.close(), showFault)
      .finally(() => {
        submit.disabled = false;
      });
  };
  const dialog = h("dialog", { ariaLabel: title, onclose: () => dialog.remove() }, form);
  document.body.appendChild(dialog).showModal();
}
