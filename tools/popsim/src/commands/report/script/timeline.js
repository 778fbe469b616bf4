// Draws the part of the run that is in view. `zoom.js` lets the reader move the view.
//
// The bars and the axis are made anew for each view, and a bar is cut off at the view's edges. So
// its label is in sight for as long as any of it is, however far the reader zooms in.

class Timeline {
  static FEWEST_CYCLES = 20;
  // A bar must be this wide for a label, and the pointer this near to a bar to mean it.
  static LABEL_PIXELS = 36;
  static REACH_PIXELS = 4;

  // `tracks` has the bars of each of the section's `.track` elements, in order of time.
  constructor(section, { cycles, tracks }) {
    this.section = section;
    this.picture = section.querySelector(".picture");
    this.rows = [...section.querySelectorAll(".track")];
    this.tracks = tracks;
    this.cycles = cycles;

    this.start = 0;
    this.span = cycles;
    // The bar that the arrow keys have reached, or that was last chosen.
    this.cursor = { track: 0, bar: tracks[0][0] };
  }

  // Shows `span` cycles, with the cycle `anchor` at a fraction of the way across.
  view(span, anchor, fraction) {
    this.span = Math.min(this.cycles, Math.max(span, Timeline.FEWEST_CYCLES));
    this.start = clamp(anchor - fraction * this.span, 0, this.cycles - this.span);
    this.draw();
  }

  pixelOf(cycle) {
    return Math.round(clamp((cycle - this.start) / this.span, 0, 1) * this.width);
  }

  // How far across the view the pointer is, from 0 to 1.
  fractionAt(event) {
    return (event.clientX - this.picture.getBoundingClientRect().left) / this.width;
  }

  // The bar of a track that is nearest to a cycle, and how far off it is.
  nearest(track, cycle) {
    const distance = (bar) => Math.max(0, bar.start - cycle, cycle - bar.end);
    const bar = this.tracks[track].reduce((best, bar) =>
      distance(bar) < distance(best) ? bar : best,
    );
    return { track, bar, distance: distance(bar) };
  }

  barAt(event) {
    const track = this.rows.findIndex((row) => {
      const { top, bottom } = row.getBoundingClientRect();
      return top <= event.clientY && event.clientY < bottom;
    });
    if (track < 0) return null;

    const found = this.nearest(track, this.start + this.fractionAt(event) * this.span);
    return (found.distance / this.span) * this.width <= Timeline.REACH_PIXELS ? found : null;
  }

  draw() {
    const { section, start, span, cycles } = this;
    this.width = this.picture.clientWidth;
    this.rows.forEach((row, track) =>
      row.replaceChildren(...this.tracks[track].flatMap((bar) => this.drawBar(bar))),
    );
    this.drawCursor();
    section.querySelector(".ticks").replaceChildren(...this.drawTicks());

    const inView = section.querySelector(".overview i").style;
    inView.marginLeft = `${(100 * start) / cycles}%`;
    inView.width = `${(100 * span) / cycles}%`;
    section.querySelector("output").textContent =
      span < cycles
        ? `Cycles ${count(start)} to ${count(start + span)} of ${count(cycles)}`
        : `All ${count(cycles)} cycles`;
  }

  // A bar that covers no pixel makes no element, so a track never has more of them than pixels.
  drawBar(bar) {
    const left = this.pixelOf(bar.start);
    const width = this.pixelOf(bar.end) - left;
    if (width === 0) return [];

    const label = width < Timeline.LABEL_PIXELS ? [] : [element("bdi", "", bar.label)];
    const drawn = element("div", "span", ...label);
    drawn.style.cssText = `left: ${left}px; width: ${width}px`;
    if (bar.phases) drawn.style.backgroundImage = this.phaseColours(bar, left);
    return [drawn];
  }

  phaseColours(bar, left) {
    let cycle = bar.start;
    const stops = bar.phases.map(([phase, cycles]) => {
      cycle += cycles;
      return `var(--${phase}) 0 ${this.pixelOf(cycle) - left}px`;
    });
    return `linear-gradient(90deg, ${stops})`;
  }

  drawCursor() {
    const { track, bar } = this.cursor;
    const left = this.pixelOf(bar.start);
    this.marker = element("div", "cursor");
    this.marker.style.cssText = `left: ${left}px; width: ${this.pixelOf(bar.end) - left}px`;
    this.rows[track].append(this.marker);
  }

  // Round numbers of cycles, as close together as their labels allow.
  drawTicks() {
    const CHARACTER_PIXELS = 8;
    const end = this.start + this.span;
    const labelPixels = (cycle) => CHARACTER_PIXELS * (count(cycle).length + 1);
    const least = Math.max(1, (labelPixels(end) / this.width) * this.span, this.span / 10);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = [1, 2, 5, 10].map((times) => times * power).find((step) => step >= least);

    const first = Math.ceil(this.start / step);
    const length = Math.floor(end / step) - first + 1;
    const ticks = Array.from({ length }, (_, index) => (first + index) * step);
    const fits = (cycle) => this.pixelOf(cycle) + labelPixels(cycle) <= this.width;
    return ticks.filter(fits).map((cycle) => {
      const tick = element("span", "", count(cycle));
      tick.style.left = `${this.pixelOf(cycle)}px`;
      return tick;
    });
  }
}
