// Line drawings on a grid of 16.

const PATHS = {
  alert: "M8 2.2 14.3 13.4H1.7zM8 6.6v3M8 11.5v.1",
  arrow: "M3 8h10M9 4l4 4-4 4",
  close: "M4 4l8 8M12 4l-8 8",
  down: "M4 6l4 4 4-4",
  download: "M8 2.5v8M4.8 7.5 8 10.7l3.2-3.2M3 13.5h10",
  keyboard: "M1.7 4h12.6v8.2H1.7zM4.3 6.7h.1M6.8 6.7h.1M9.2 6.7h.1M11.7 6.7h.1M5 9.7h6",
  link: "M6.5 9.5l3-3M7 4.6l1-1a3.1 3.1 0 0 1 4.4 4.4l-1 1M9 11.4l-1 1A3.1 3.1 0 0 1 3.6 8l1-1",
  minus: "M3.5 8h9",
  past: "M2.6 8A5.4 5.4 0 1 0 4.2 4.2L2.6 5.8M2.6 2.8v3h3M8 5.2V8l2 1.3",
  pin: "M5.5 2.3h5M6.3 2.3v4.2L4 9.7h8L9.7 6.5V2.3M8 9.7V14",
  plus: "M3.5 8h9M8 3.5v9",
  record: "M8 2.5a5.5 5.5 0 1 0 0 11 5.5 5.5 0 0 0 0-11zM8 6.6a1.4 1.4 0 1 0 0 2.8 1.4 1.4 0 0 0 0-2.8z",
  right: "M6 4l4 4-4 4",
  tag: "M2.5 2.5h5.2l6 6-5.2 5.2-6-6zM5.4 5.4h.1",
  theme: "M13.3 9.6A5.6 5.6 0 0 1 6.4 2.7a5.6 5.6 0 1 0 6.9 6.9z",
  trash: "M2.8 4.3h10.4M6.2 4.3V2.5h3.6v1.8M4.2 4.3l.6 9.2h6.4l.6-9.2",
  up: "M4 10l4-4 4 4",
  upload: "M8 10.7v-8M4.8 5.7 8 2.5l3.2 3.2M3 13.5h10",
};

export type IconName = keyof typeof PATHS;

export function icon(name: IconName): SVGElement {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.ariaHidden = "true";
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", PATHS[name]);
  return svg;
}
