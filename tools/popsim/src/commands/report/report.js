// Paints the chip and the traffic matrix, zooms the timeline and shows tips. The figures come from
// `data-` attributes of the page. Users' names are only ever written as `textContent`.
"use strict";

const RAMP = [
  [253, 235, 168],
  [134, 207, 160],
  [47, 158, 178],
  [44, 91, 176],
  [53, 35, 112],
];

const count = (value) => value.toLocaleString("en-US");
const themeColour = (name) => getComputedStyle(document.body).getPropertyValue(name);

function amount(value, unit) {
  if (unit !== "bytes") return `${count(value)} ${unit}`;
  const power = Math.min(4, Math.floor(Math.log2(Math.max(value, 1)) / 10));
  return power ? `${(value / 1024 ** power).toFixed(1)} ${"KMGT"[power - 1]}iB` : `${value} B`;
}

// Returns a function that colours values, from the least above zero to the greatest, and labels the
// section's scale to match.
function colourScale(section, values, unit, caption) {
  const high = values.reduce((high, value) => Math.max(high, value), 0);
  const low = values.reduce((low, value) => (value ? Math.min(low, value) : low), high);

  section.querySelector(".legend").style.visibility = high ? "" : "hidden";
  section.querySelector(".low").textContent = amount(low, unit);
  section.querySelector(".high").textContent = amount(high, unit);
  section.querySelector(".caption").textContent = caption;
  section.querySelector(".ramp").style.background =
    `linear-gradient(90deg, ${RAMP.map((rgb) => `rgb(${rgb})`)})`;

  const idle = themeColour("--idle");
  return (value) => {
    if (!value) return idle;
    const position = (high > low ? (value - low) / (high - low) : 0.5) * (RAMP.length - 1);
    const stop = Math.min(Math.floor(position), RAMP.length - 2);
    const mix = (from, channel) =>
      Math.round(from + (RAMP[stop + 1][channel] - from) * (position - stop));
    return `rgb(${RAMP[stop].map(mix)})`;
  };
}

// Square cells on a canvas, as large as its parent's width allows.
class Grid {
  constructor(canvas, columns, rows, largestCell) {
    Object.assign(this, { canvas, columns, rows, largestCell, context: canvas.getContext("2d") });
  }

  clear() {
    const { canvas, columns, rows } = this;
    canvas.style.width = "100%";
    this.cell = Math.max(
      1,
      Math.min(this.largestCell, canvas.clientWidth / columns) * devicePixelRatio,
    );
    canvas.width = Math.round(columns * this.cell);
    canvas.height = Math.round(rows * this.cell);
    canvas.style.width = `min(100%, ${canvas.width / devicePixelRatio}px)`;
  }

  // On whole pixels, so that edges stay sharp.
  rectangle([column, row]) {
    const gap = this.cell > 8 * devicePixelRatio ? Math.round(devicePixelRatio) : 0;
    const pixel = (edge) => Math.round(edge * this.cell);
    const left = pixel(column);
    const top = pixel(row);
    return [left, top, pixel(column + 1) - left - gap, pixel(row + 1) - top - gap];
  }

  fill(cell, colour) {
    this.context.fillStyle = colour;
    this.context.fillRect(...this.rectangle(cell));
  }

  outline(cell) {
    this.context.strokeStyle = themeColour("--exchange");
    this.context.lineWidth = 2 * devicePixelRatio;
    this.context.strokeRect(...this.rectangle(cell));
  }

  cellAt(event) {
    const box = this.canvas.getBoundingClientRect();
    const index = (offset, size, cells) =>
      Math.max(0, Math.min(cells - 1, Math.floor((offset / size) * cells)));
    return [
      index(event.clientX - box.left, box.width, this.columns),
      index(event.clientY - box.top, box.height, this.rows),
    ];
  }
}

// Each chip is a block of rows of tiles, with one empty cell between blocks.
function chipLayout({ tiles_per_ipu: tiles, ipus }) {
  const width = Math.min(tiles, 2 ** Math.round(Math.log2(Math.sqrt(3 * tiles))));
  const height = Math.ceil(tiles / width);
  const across = Math.floor(Math.sqrt(ipus));
  return {
    columns: across * (width + 1) - 1,
    rows: Math.ceil(ipus / across) * (height + 1) - 1,
    cellOf(tile) {
      const chip = Math.floor(tile / tiles);
      const within = tile % tiles;
      return [
        (chip % across) * (width + 1) + (within % width),
        Math.floor(chip / across) * (height + 1) + Math.floor(within / width),
      ];
    },
    tileAt([column, row]) {
      const chip = Math.floor(row / (height + 1)) * across + Math.floor(column / (width + 1));
      const within = (row % (height + 1)) * width + (column % (width + 1));
      return column % (width + 1) < width && within < tiles && chip < ipus
        ? chip * tiles + within
        : null;
    },
  };
}

function whenAppearanceChanges(paint) {
  addEventListener("resize", paint);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", paint);
}

// For each canvas, the tip at a pointer event.
const canvasTips = new Map();

function setUpChip(section) {
  const { target, fullestTile, totals, tensors } = JSON.parse(section.dataset.figures);
  const canvas = section.querySelector("canvas");
  const select = section.querySelector("select");
  const input = section.querySelector("input");
  const buttons = section.querySelectorAll("[data-total]");

  const layout = chipLayout(target);
  const grid = new Grid(canvas, layout.columns, layout.rows, 44);
  const tiles = target.tiles_per_ipu * target.ipus;
  const valueOn = (layer, tile) => layer.values[tile - layer.first] ?? 0;
  const describe = (layer, tile) => `${layer.name}: ${amount(valueOn(layer, tile), layer.unit)}`;

  const memory = totals[0];
  let layer = memory;
  let chosenTile = fullestTile;

  function paint() {
    const overflows = (value) => layer === memory && value > target.bytes_per_tile;
    const caption = layer.values.some(overflows)
      ? "Red tiles do not fit."
      : "Click a tile to see what it holds.";
    const colour = colourScale(
      section,
      layer.values.filter((value) => !overflows(value)),
      layer.unit,
      caption,
    );
    const red = themeColour("--over");

    grid.clear();
    for (let tile = 0; tile < tiles; tile++) {
      const value = valueOn(layer, tile);
      grid.fill(layout.cellOf(tile), overflows(value) ? red : colour(value));
    }
    grid.outline(layout.cellOf(chosenTile));
  }

  function colourBy(chosen) {
    layer = chosen;
    buttons.forEach((button) =>
      button.setAttribute("aria-pressed", totals[button.dataset.total] === layer),
    );
    select.value = tensors.includes(layer) ? tensors.indexOf(layer) : "";
    select.classList.toggle("chosen", tensors.includes(layer));
    paint();
  }

  function choose(tile) {
    chosenTile = tile;
    input.value = tile;
    section.querySelector("aside .note").textContent = totals
      .map((total) => describe(total, tile))
      .join(" · ");

    const held = tensors
      .filter((tensor) => valueOn(tensor, tile))
      .sort((a, b) => valueOn(b, tile) - valueOn(a, tile));
    const list = section.querySelector("tbody");
    list.replaceChildren();
    for (const tensor of held) {
      const row = list.insertRow();
      Object.assign(row.dataset, { tip: describe(tensor, tile), tensor: tensors.indexOf(tensor) });
      const name = Object.assign(document.createElement("code"), { textContent: tensor.name });
      Object.assign(row.insertCell(), { className: "name" }).append(name);
      Object.assign(row.insertCell(), {
        className: "number",
        textContent: amount(valueOn(tensor, tile), "bytes"),
      });
    }
    paint();
  }

  canvasTips.set(canvas, (event) => {
    const tile = layout.tileAt(grid.cellAt(event));
    if (tile === null) return null;
    const chip = target.ipus > 1 ? `, on chip ${Math.floor(tile / target.tiles_per_ipu)}` : "";
    return [
      `Tile ${tile}${chip}`,
      ...[...new Set([layer, ...totals])].map((each) => describe(each, tile)),
    ].join("\n");
  });
  canvas.addEventListener("click", (event) =>
    choose(layout.tileAt(grid.cellAt(event)) ?? chosenTile),
  );
  input.addEventListener(
    "input",
    () => input.value && input.validity.valid && choose(input.valueAsNumber),
  );
  select.addEventListener("change", () => colourBy(tensors[select.value]));
  buttons.forEach((button) =>
    button.addEventListener("click", () => colourBy(totals[button.dataset.total])),
  );
  addEventListener("click", (event) => {
    const source = event.target.closest("[data-tensor]");
    if (!source) return;
    colourBy(tensors[source.dataset.tensor]);
    section.scrollIntoView({ block: "nearest" });
  });

  whenAppearanceChanges(paint);
  colourBy(memory);
  choose(fullestTile);
}

function setUpTraffic(section) {
  const { tiles, tilesPerGroup, bytes } = JSON.parse(section.dataset.figures);
  const grid = new Grid(section.querySelector("canvas"), bytes.length, bytes.length, 64);

  function paint() {
    const colour = colourScale(section, bytes.flat(), "bytes", "");
    grid.clear();
    bytes.forEach((row, from) => row.forEach((value, to) => grid.fill([to, from], colour(value))));
  }

  function name(group) {
    const first = group * tilesPerGroup;
    const end = Math.min(tiles, first + tilesPerGroup);
    return end - first > 1 ? `tiles ${first}..${end}` : `tile ${first}`;
  }

  canvasTips.set(grid.canvas, (event) => {
    const [to, from] = grid.cellAt(event);
    return `${name(from)} → ${name(to)}\n${amount(bytes[from][to], "bytes")}`;
  });
  whenAppearanceChanges(paint);
  paint();
}

function setUpZoom(section) {
  const zoom = section.querySelector("input");
  const pan = section.querySelector(".pan");
  const tracks = section.querySelector(".tracks");

  // Both the middle and the result of `along` are fractions of the run.
  function zoomAround(middle) {
    tracks.style.width = `${100 * 2 ** zoom.value}%`;
    pan.scrollLeft = middle * tracks.clientWidth - pan.clientWidth / 2;
  }
  const along = (box) =>
    (box.left + box.width / 2 - tracks.getBoundingClientRect().left) / tracks.clientWidth;

  zoom.addEventListener("input", () => zoomAround(along(pan.getBoundingClientRect())));
  tracks.addEventListener("click", (event) => {
    const box = event.target.closest("[data-tip]")?.getBoundingClientRect();
    if (!box) return;
    zoom.value = Math.log2((0.9 * tracks.clientWidth) / Math.max(box.width, 1));
    zoomAround(along(box));
  });
}

function setUpTips(tip) {
  addEventListener("pointermove", (event) => {
    const text =
      canvasTips.get(event.target)?.(event) ?? event.target.closest("[data-tip]")?.dataset.tip;
    tip.hidden = !text;
    tip.textContent = text ?? "";
    const beside = (at, size, room) =>
      Math.max(0, at + 14 + size < room ? at + 14 : at - 14 - size);
    tip.style.left = `${beside(event.clientX, tip.offsetWidth, innerWidth)}px`;
    tip.style.top = `${beside(event.clientY, tip.offsetHeight, innerHeight)}px`;
  });
  addEventListener("scroll", () => (tip.hidden = true));
  document.documentElement.addEventListener("pointerleave", () => (tip.hidden = true));
}

// A graph that has not run has no traffic and no timeline.
const SET_UP = { chip: setUpChip, traffic: setUpTraffic, timeline: setUpZoom, tip: setUpTips };
for (const [id, setUp] of Object.entries(SET_UP)) {
  const element = document.getElementById(id);
  if (element) setUp(element);
}
