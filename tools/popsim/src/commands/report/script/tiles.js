// The section "Tiles": the chips in the colours of one figure, and the contents of one tile.
//
// Its whole state is `view`, from which every control is drawn. The page's address keeps a copy, as
// `#tile=5&show=layer-3`, so that a reload, Back and a link all show what the reader last saw.
// Anywhere on the page, a button with `data-tile` or `data-show` changes the view.

async function setUpTiles(section) {
  const { tilesPerChip, chips, capacity, fullestTile, totals, packed } = figuresOf(section);
  const picture = new ChipPicture(section.querySelector("canvas"), tilesPerChip, chips);
  const panel = section.querySelector("aside");
  const field = panel.querySelector("input");
  const select = section.querySelector("select");
  const [memory] = totals;

  // Until they are unpacked, the page shows all that does not need them.
  let footprints = { layers: [], holders: [], peaks: [] };
  // `tile` is what the reader asked for, which may be no tile's number.
  const view = { tile: "", show: "" };
  let colouring = memory;

  const valueOn = (figure, tile) => figure.values[tile] ?? 0;
  const describe = (figure, tile) =>
    `${figure.name}: ${amount(valueOn(figure, tile), figure.unit)}`;
  const chipOf = (tile) => (chips > 1 ? `on chip ${Math.floor(tile / tilesPerChip)}` : "");

  function chosenTile() {
    return /^\d+$/.test(view.tile) && view.tile < picture.tiles ? Number(view.tile) : null;
  }

  function findColouring() {
    const isShown = ({ id }) => id === view.show;
    const placed = footprints.layers.find(isShown) ?? footprints.holders.find(isShown);
    if (placed) return { ...placed, unit: "bytes", values: unfold(placed.footprint) };
    return totals.find(isShown) ?? memory;
  }

  function drawPicture() {
    const overflows = (value) => colouring === memory && value > capacity;
    const fitting = colouring.values.filter((value) => !overflows(value));
    const colour = colourScale(section, fitting, colouring.unit);
    const red = themeColour("--over");
    picture.draw((tile) => {
      const value = valueOn(colouring, tile);
      if (value === 0) return null;
      return overflows(value) ? red : colour(value);
    }, chosenTile());

    const holding = count(colouring.values.filter((value) => value > 0).length);
    let caption = "Choose a tile to see what it holds.";
    if (colouring.values.some(overflows)) caption = "Red tiles do not fit.";
    if (colouring.footprint) {
      caption = `${colouring.name} lies on ${holding} of ${count(picture.tiles)} tiles.`;
    }
    section.querySelector(".caption").textContent = caption;
  }

  function drawPanel() {
    const tile = chosenTile();
    const problem = panel.querySelector(".problem");
    // Writing the same text again would move the caret, or drop a half-typed number.
    if (field.value !== view.tile) field.value = view.tile;
    field.setAttribute("aria-invalid", tile === null);
    problem.hidden = tile !== null;
    panel.querySelector(".contents").hidden = tile === null;
    panel.querySelector(".chip").textContent = tile === null ? "" : chipOf(tile);
    if (tile === null) return;

    const facts = totals.slice(1).map((total) => element("span", "", describe(total, tile)));
    const peak = footprints.peaks.find(({ tiles }) => tiles.includes(tile));
    panel.querySelector(".facts").replaceChildren(...facts);
    panel.querySelector(".total").textContent = count(valueOn(memory, tile));
    panel.querySelector(".peak-step").replaceChildren(...(peak ? ["in ", code(peak.step)] : []));
    listContents(panel, footprints.holders, tile);
  }

  function draw() {
    colouring = findColouring();
    drawPicture();
    drawPanel();

    select.value = colouring.footprint ? colouring.id : "";
    select.classList.toggle("chosen", select.value !== "");
    for (const button of document.querySelectorAll("[data-show]")) {
      button.setAttribute("aria-pressed", button.dataset.show === colouring.id);
    }
  }

  function change(changes) {
    Object.assign(view, changes);
    draw();

    const address = new URL(location.href);
    address.hash = new URLSearchParams(view);
    try {
      history.replaceState(null, "", address);
    } catch {
      // A notebook's frame may not change its address, and Safari allows only so many changes.
    }
  }

  function readAddress() {
    const asked = new URLSearchParams(location.hash.slice(1));
    view.tile = asked.get("tile") ?? String(fullestTile);
    view.show = asked.get("show") ?? memory.id;
    draw();
  }

  function tipOf(tile) {
    const figures = [...new Set([colouring, ...totals])].map((each) => describe(each, tile));
    return [`Tile ${tile} ${chipOf(tile)}`.trim(), ...figures].join("\n");
  }

  pictureTips.set(picture.canvas, {
    atPointer(event) {
      const tile = picture.tileAt(event);
      return tile === null ? null : tipOf(tile);
    },
    atCursor() {
      const tile = chosenTile();
      if (tile === null) return null;
      return { text: tipOf(tile), box: picture.boxInWindow(picture.squareOf(tile)) };
    },
  });

  const choose = (tile) => tile !== null && change({ tile: String(tile) });
  const moveBy = (tiles) => () => choose(clamp((chosenTile() ?? 0) + tiles, 0, picture.tiles - 1));
  onKeys(picture.canvas, {
    ArrowLeft: moveBy(-1),
    ArrowRight: moveBy(1),
    ArrowUp: moveBy(-picture.columns),
    ArrowDown: moveBy(picture.columns),
    Home: moveBy(-Infinity),
    End: moveBy(Infinity),
  });
  picture.canvas.addEventListener("click", (event) => choose(picture.tileAt(event)));
  field.addEventListener("input", () => change({ tile: field.value.trim() }));
  select.addEventListener("change", () => change({ show: select.value }));
  addEventListener("click", (event) => {
    const button = event.target.closest("[data-tile], [data-show]");
    if (!button) return;
    change(button.dataset);
    picture.canvas.scrollIntoView({ block: "nearest" });
  });

  addEventListener("hashchange", readAddress);
  keepDrawn(section, drawPicture);
  readAddress();

  footprints = await unpackFootprints(packed);
  draw();
  section.removeAttribute("aria-busy");
}
