// Light or dark, and the colours of slices in both.
import type { Kind } from "../types";

const root = document.documentElement;
const system = matchMedia("(prefers-color-scheme: dark)");

function apply(theme: string): void {
  root.dataset.theme = theme;
  window.dispatchEvent(new Event("themechange"));
}

function followChoice(): void {
  let chosen: string | null = null;
  try {
    chosen = localStorage.getItem("fleetprof-theme");
  } catch {
    // A browser that keeps nothing follows the system.
  }
  apply(chosen ?? (system.matches ? "dark" : "light"));
}

export function isDark(): boolean {
  return root.dataset.theme === "dark";
}

export function toggleTheme(): void {
  const theme = isDark() ? "light" : "dark";
  apply(theme);
  localStorage.setItem("fleetprof-theme", theme);
}

/** One of the style sheet's colours, for a canvas. */
export function themeColor(name: string): string {
  return getComputedStyle(root).getPropertyValue(`--${name}`);
}

// A kind keeps to a family of hues, so that compute, communication and copies are told apart at a glance.
const FAMILIES: Record<Kind, [saturation: number, hues: number[]]> = {
  scope: [0.9, [198, 256, 318, 46, 176, 226, 284]],
  step: [0.35, [228]],
  operator: [1, [204, 216, 230, 192, 244]],
  python: [0.7, [42, 54, 68, 34]],
  runtime: [0.45, [270]],
  collective: [1.2, [18]],
  kernel: [0.85, [152, 168, 132, 104, 182]],
  communication: [1.2, [18]],
  copy: [0.9, [296]],
  memset: [0.9, [326]],
  marker: [0.15, [220]],
  counter: [1, [226]],
};

/** The same name has the same colour everywhere. */
export function sliceColor(name: string, kind: Kind, opacity = 1): string {
  const [saturation, hues] = FAMILIES[kind];
  // Pictures have long names in a short form. Both forms begin alike, but for what is taken out here.
  const stem = name.replace(/^void |\(anonymous namespace\)::|at::native::|std::/g, "").slice(0, 48);
  let hash = 7;
  for (let i = 0; i < stem.length; i++) hash = (Math.imul(hash, 31) + stem.charCodeAt(i)) >>> 0;
  const hue = hues[hash % hues.length];
  const shade = kind === "step" ? 0 : ((hash >>> 8) % 2) * 6;
  return isDark()
    ? `hsl(${hue} ${46 * saturation}% ${36 + shade}% / ${opacity})`
    : `hsl(${hue} ${70 * saturation}% ${75 - shade}% / ${opacity})`;
}

system.addEventListener("change", followChoice);
followChoice();
