// The stretch of time in view, and how it maps to the screen.
import { clamp } from "../format";

export const HEADER_WIDTH = 236;
export const RULER_HEIGHT = 42;
/** The strip at the top of the ruler, which stands for the whole run. */
export const MAP_HEIGHT = 14;

const LEAST_SPAN = 10;

export interface Span {
  from: number;
  to: number;
}

export class Viewport implements Span {
  from = 0;
  to = 1;
  /** Of the whole stage, headers included. */
  width = 1000;
  readonly whole: Span;

  constructor(
    duration: number,
    private readonly onChange: () => void,
  ) {
    const margin = Math.max(LEAST_SPAN, duration * 0.01);
    this.whole = { from: -margin, to: duration + margin };
    Object.assign(this, this.whole);
  }

  get span(): number {
    return this.to - this.from;
  }

  get pixels(): number {
    return Math.max(1, this.width - HEADER_WIDTH);
  }

  /** Nanoseconds in a pixel. */
  get grain(): number {
    return this.span / this.pixels;
  }

  x(time: number): number {
    return HEADER_WIDTH + (time - this.from) / this.grain;
  }

  time(x: number): number {
    return this.from + (x - HEADER_WIDTH) * this.grain;
  }

  show({ from, to }: Span): void {
    const span = clamp(to - from, LEAST_SPAN, this.whole.to - this.whole.from);
    this.from = clamp((from + to - span) / 2, this.whole.from, this.whole.to - span);
    this.to = this.from + span;
    this.onChange();
  }

  /** Makes a span take `share` of the width, in the middle. */
  frame({ from, to }: Span, share: number): void {
    const half = Math.max(to - from, 100) / share / 2;
    this.show({ from: (from + to) / 2 - half, to: (from + to) / 2 + half });
  }

  /** Moves only as much as it takes for a span to be seen. */
  reveal(span: Span): void {
    const length = span.to - span.from;
    if (length > 0 && length < 4 * this.grain) {
      this.frame(span, 0.1);
    } else if (span.to < this.from || span.from > this.to) {
      this.frame(span, Math.min(0.8, Math.max(length, 100) / this.span));
    }
  }

  /** A factor below 1 zooms in. What is at `x` stays there. */
  zoom(factor: number, x = HEADER_WIDTH + this.pixels / 2): void {
    const [pivot, scale] = [this.time(x), Math.max(factor, LEAST_SPAN / this.span)];
    this.show({ from: pivot - (pivot - this.from) * scale, to: pivot + (this.to - pivot) * scale });
  }

  pan(pixels: number): void {
    this.show({ from: this.from + pixels * this.grain, to: this.to + pixels * this.grain });
  }
}
