// Pictures made of coloured squares, which are too many to be elements: the chips and the traffic.

// Returns a function that colours values, from the least above zero to the greatest, and makes the
// legend in `part` match. The theme gives the colours, so that the greatest always stands out.
function colourScale(part, values, unit) {
  // Values closer than this part of the greatest get only the ramp's middle, and so look even.
  const NARROWEST = 0.1;
  const LEGEND_STOPS = [0, 0.25, 0.5, 0.75, 1];

  const high = values.reduce((high, value) => Math.max(high, value), 0);
  const low = values.reduce((low, value) => (value ? Math.min(low, value) : low), high);
  const range = Math.max(high - low, NARROWEST * high, 1);
  const channels = (colour) => colour.match(/\w\w/g).map((digits) => parseInt(digits, 16));
  const ramp = themeColour("--ramp").split(",").map(channels);

  function colour(value) {
    const position = clamp(0.5 + (value - (low + high) / 2) / range, 0, 1) * (ramp.length - 1);
    const stop = Math.min(Math.floor(position), ramp.length - 2);
    const mix = (from, channel) => from + (ramp[stop + 1][channel] - from) * (position - stop);
    return `rgb(${ramp[stop].map(mix).map(Math.round)})`;
  }

  const stops = LEGEND_STOPS.map((fraction) => colour(low + fraction * (high - low)));
  part.querySelector(".legend").style.visibility = high ? "" : "hidden";
  part.querySelector(".low").textContent = amount(low, unit);
  part.querySelector(".high").textContent = amount(high, unit);
  part.querySelector(".ramp").style.background = `linear-gradient(90deg, ${stops})`;
  return colour;
}

// A canvas of squares. A square is `{ x, y, size }` in CSS pixels from the canvas's corner.
class Squares {
  static LABEL_HEIGHT = 18;

  constructor(canvas) {
    this.canvas = canvas;
    this.context = canvas.getContext("2d");
  }

  get room() {
    return this.canvas.parentElement.clientWidth;
  }

  clear(width, height) {
    const { canvas, context } = this;
    canvas.width = Math.ceil(width * devicePixelRatio);
    canvas.height = Math.ceil(height * devicePixelRatio);
    canvas.style.width = `${canvas.width / devicePixelRatio}px`;

    context.font = `${12 * devicePixelRatio}px ${getComputedStyle(canvas).fontFamily}`;
    context.textBaseline = "middle";
    this.idle = themeColour("--idle");
    this.faint = themeColour("--faint");
  }

  // On whole pixels, so that edges stay sharp. Squares that can spare it have a gap between them.
  pixels({ x, y, size }) {
    const gap = size > 8 ? Math.round(devicePixelRatio) : 0;
    const pixel = (edge) => Math.round(edge * devicePixelRatio);
    return [pixel(x), pixel(y), pixel(x + size) - pixel(x) - gap, pixel(y + size) - pixel(y) - gap];
  }

  // Without a colour, the square is one that has nothing to show.
  fill(square, colour) {
    this.context.fillStyle = colour ?? this.idle;
    this.context.fillRect(...this.pixels(square));
  }

  // In two colours, of which one shows against any square.
  outline(square) {
    for (const [colour, width] of Object.entries({ "--card": 4, "--ink": 2 })) {
      this.context.strokeStyle = themeColour(colour);
      this.context.lineWidth = width * devicePixelRatio;
      this.context.strokeRect(...this.pixels(square));
    }
  }

  widthOf(text) {
    return this.context.measureText(text).width / devicePixelRatio;
  }

  // `top` is that of a line of `LABEL_HEIGHT`.
  label(text, left, top) {
    const middle = top + Squares.LABEL_HEIGHT / 2;
    this.context.fillStyle = this.faint;
    this.context.fillText(text, left * devicePixelRatio, middle * devicePixelRatio);
  }

  rule(x, y, width, height) {
    this.context.fillStyle = this.faint;
    const edges = [x, y, width, height].map((edge) => Math.round(edge * devicePixelRatio));
    this.context.fillRect(...edges);
  }

  pointAt(event) {
    const box = this.canvas.getBoundingClientRect();
    return { x: event.clientX - box.left, y: event.clientY - box.top };
  }

  boxInWindow({ x, y, size }) {
    const box = this.canvas.getBoundingClientRect();
    return new DOMRect(box.left + x, box.top + y, size, size);
  }
}
