// Numbers as people read them.

const grouped = new Intl.NumberFormat("en-US");
const UNITS: [number, string][] = [
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
  [1, "ns"],
];

function unitOf(nanoseconds: number): [number, string] {
  return UNITS.find(([size]) => Math.abs(nanoseconds) >= size * 0.9995) ?? [1, "ns"];
}

function threeDigits(value: number): string {
  return value.toFixed(Math.abs(value) >= 99.95 ? 0 : Math.abs(value) >= 9.995 ? 1 : 2);
}

export function count(number: number, noun = "", plural = `${noun}s`): string {
  return noun ? `${grouped.format(number)} ${number === 1 ? noun : plural}` : grouped.format(number);
}

export function processes(number: number): string {
  return count(number, "process", "processes");
}

export function duration(nanoseconds: number): string {
  const [size, unit] = unitOf(nanoseconds);
  return `${size === 1 ? Math.round(nanoseconds) : threeDigits(nanoseconds / size)} ${unit}`;
}

/** With as many digits as it takes to tell apart times that differ by `step`. */
export function instant(nanoseconds: number, step = 1): string {
  if (nanoseconds === 0) return "0";
  const [size, unit] = unitOf(nanoseconds);
  const digits = Math.max(0, Math.ceil(Math.log10(size / step) - 1e-9));
  return `${(nanoseconds / size).toFixed(digits)} ${unit}`;
}

export function share(part: number): string {
  return `${(100 * part).toFixed(part !== 0 && Math.abs(part) < 0.0995 ? 1 : 0)}%`;
}

export function signed(value: number, spell: (value: number) => string): string {
  return `${value < 0 ? "−" : "+"}${spell(Math.abs(value))}`;
}

export function bytes(size: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, size)) / 10));
  return power === 0 ? `${size} B` : `${threeDigits(size / 1024 ** power)} ${"KMGT"[power - 1]}iB`;
}

export function period(seconds: number): string {
  if (seconds >= 86400) return count(Math.round(seconds / 86400), "day");
  if (seconds >= 3600) return count(Math.round(seconds / 3600), "hour");
  return seconds >= 60 ? count(Math.round(seconds / 60), "minute") : count(Math.round(seconds), "second");
}

export function ago(unixMs: number): string {
  const seconds = (Date.now() - unixMs) / 1000;
  return seconds < 60 ? "just now" : `${period(seconds)} ago`;
}

export function date(unixMs: number): string {
  return new Date(unixMs).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
}

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) / 2)] ?? 0;
}

export function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

export function largest(values: number[]): number {
  return values.reduce((most, value) => Math.max(most, value), 0);
}

export function clamp(value: number, least: number, most: number): number {
  return Math.max(least, Math.min(most, value));
}
