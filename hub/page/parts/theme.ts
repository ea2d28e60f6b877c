// Light or dark, and the colours of slices in both.
import { clamp } from "../format";
import type { Kind } from "../types";

const root = document.documentElement;
const system = matchMedia("(prefers-color-scheme: dark)");

const knownColors = new Map<string, string>();

function apply(theme: string): void {
  knownColors.clear();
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
  const color = knownColors.get(name) ?? getComputedStyle(root).getPropertyValue(`--${name}`);
  knownColors.set(name, color);
  return color;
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

function rgbOf(hue: number, saturation: number, lightness: number): number[] {
  const reach = saturation * Math.min(lightness, 1 - lightness);
  return [0, 8, 4].map((offset) => {
    const place = (offset + hue / 30) % 12;
    return Math.round(255 * (lightness - reach * clamp(Math.min(place - 3, 9 - place), -1, 1)));
  });
}

/** Red, green and blue. The same name has the same colour everywhere. */
export function sliceRgb(name: string, kind: Kind): number[] {
  const [saturation, hues] = FAMILIES[kind];
  // Pictures have long names in a short form. Both forms begin alike, but for what is taken out here.
  const stem = name.replace(/^void |\(anonymous namespace\)::|at::native::|std::/g, "").slice(0, 48);
  let hash = 7;
  for (let i = 0; i < stem.length; i++) hash = (Math.imul(hash, 31) + stem.charCodeAt(i)) >>> 0;
  const hue = hues[hash % hues.length] ?? 0;
  const shade = kind === "step" ? 0 : ((hash >>> 8) % 2) * 0.06;
  return isDark() ? rgbOf(hue, 0.46 * saturation, 0.36 + shade) : rgbOf(hue, 0.7 * saturation, 0.75 - shade);
}

export function sliceColor(name: string, kind: Kind, opacity = 1): string {
  return `rgb(${sliceRgb(name, kind).join(" ")} / ${opacity})`;
}

system.addEventListener("change", followChoice);
followChoice();
