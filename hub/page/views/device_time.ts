// Where each device's time went.
import { count, duration, share } from "../format";
import { button, type Child, card, fill, h } from "../parts/dom";
import { hideTooltip, showTooltip } from "../parts/feedback";
import { timelineLink } from "../route";
import type { DeviceTime, Run, Summary } from "../types";

const PARTS = [
  ["compute", "Compute"],
  ["communication", "Communication"],
  ["copies", "Copies"],
  ["idle", "Idle"],
] as const;

const REASONS: Record<string, string> = {
  launch: "waiting for launches",
  after_sync: "after the host waited for it",
  between_steps: "between steps",
  queued: "in short gaps between queued work",
  dependency: "waiting for an event or another device",
  unknown: "before work with no known launch",
};

const FIRST_SHOWN = 12;

function deviceRow(run: Run, place: number, device: DeviceTime): HTMLElement {
  const name = `${run.processes.length > 1 ? `${run.processes[place]?.name} · ` : ""}GPU ${device.id}`;
  const shareOf = (time: number): number => time / Math.max(1, device.span_ns);
  const lines = PARTS.map(
    ([part, title]) => `${title}: ${duration(device[`${part}_ns`])} (${share(shareOf(device[`${part}_ns`]))})`,
  );
  const reasons = Object.entries(device.idle_by_reason_ns).filter(([, time]) => time > 0);
  const explain = (event: PointerEvent): void => {
    const why = reasons.map(([reason, time]) =>
      h("span", "indented", `${duration(time)} ${REASONS[reason] ?? reason}`),
    );
    showTooltip(event.clientX, event.clientY, name, device.name, ...lines, ...why);
  };
  const segments = PARTS.map(([part]) => {
    const width = shareOf(device[`${part}_ns`]);
    return h("span", { className: part, style: { width: `${100 * width}%` } }, width >= 0.09 && share(width));
  });
  const link = { href: timelineLink(run.name, { process: place }), ariaLabel: `${name}. ${lines.join(". ")}` };
  return h(
    "a",
    { ...link, className: "device", onpointermove: explain, onpointerleave: hideTooltip },
    h("span", "cut", name),
    h("span", "stack", segments),
  );
}

export function deviceTimeCard(run: Run, summaries: Summary[]): Child {
  const devices = summaries.flatMap((summary, place) => summary.devices.map((device) => ({ place, device })));
  if (devices.length === 0) return null;
  const rows = (shown: typeof devices): Child => shown.map(({ place, device }) => deviceRow(run, place, device));
  const showAll = button({ label: `Show all ${count(devices.length)}`, quiet: true }, () => fill(list, rows(devices)));
  const list = h("div", "padded", rows(devices.slice(0, FIRST_SHOWN)), devices.length > FIRST_SHOWN && showAll);
  return card(
    "Device time",
    h(
      "span",
      "legend",
      PARTS.map(([part, title]) => h("span", "", h("i", `swatch ${part}`), title)),
    ),
    list,
  );
}
