// The picture of the chips. Each is a block of rows of tiles, with its name above if there are
// several, and as many stand side by side as the width allows.
//
//   chip 0            chip 1
//   0 1 2 3 4 5       12 13 14 15 16 17
//   6 7 8 9 10 11     18 19 20 21 22 23

class ChipPicture extends Squares {
  static SMALLEST_TILE = 3;
  static LARGEST_TILE = 44;

  constructor(canvas, tilesPerChip, chips) {
    super(canvas);
    this.tilesPerChip = tilesPerChip;
    this.chips = chips;
    this.tiles = tilesPerChip * chips;

    // A power of two, so that strides show as stripes, and about three times the rows.
    const wide = 2 ** Math.round(Math.log2(Math.sqrt(3 * tilesPerChip)));
    this.columns = Math.min(tilesPerChip, wide);
    this.rows = Math.ceil(tilesPerChip / this.columns);
    this.header = chips > 1 ? Squares.LABEL_HEIGHT : 0;
  }

  // `colourOf` gives a tile's colour, if it has one. `chosen` is a tile or null.
  draw(colourOf, chosen) {
    this.layOut();
    for (let tile = 0; tile < this.tiles; tile++) this.fill(this.squareOf(tile), colourOf(tile));

    const namesFit = this.widthOf(`chip ${this.chips} `) < this.chipWidth;
    for (let chip = 0; this.header && namesFit && chip < this.chips; chip++) {
      const { x, y } = this.squareOf(chip * this.tilesPerChip);
      this.label(`chip ${chip}`, x, y - this.header);
    }
    if (chosen !== null) this.outline(this.squareOf(chosen));
  }

  // One empty column parts a chip from the next.
  layOut() {
    const { columns, rows, chips, room } = this;
    const fit = Math.floor(room / (ChipPicture.SMALLEST_TILE * (columns + 1)));
    this.across = clamp(Math.ceil(Math.sqrt(chips)), 1, fit);

    const allColumns = this.across * (columns + 1) - 1;
    this.size = Math.min(ChipPicture.LARGEST_TILE, room / allColumns);
    this.chipWidth = (columns + 1) * this.size;
    this.chipHeight = this.header + rows * this.size;
    this.clear(allColumns * this.size, Math.ceil(chips / this.across) * this.chipHeight);
  }

  squareOf(tile) {
    const { across, columns, size } = this;
    const chip = Math.floor(tile / this.tilesPerChip);
    const within = tile % this.tilesPerChip;
    const left = (chip % across) * this.chipWidth;
    const top = Math.floor(chip / across) * this.chipHeight + this.header;
    return {
      x: left + (within % columns) * size,
      y: top + Math.floor(within / columns) * size,
      size,
    };
  }

  // The tile under the pointer, or null.
  tileAt(event) {
    const { x, y } = this.pointAt(event);
    const chip = Math.floor(y / this.chipHeight) * this.across + Math.floor(x / this.chipWidth);
    const column = Math.floor((x % this.chipWidth) / this.size);
    const row = Math.floor(((y % this.chipHeight) - this.header) / this.size);
    const within = row * this.columns + column;

    const isInside = (index, end) => index >= 0 && index < end;
    const isTile =
      isInside(chip, this.chips) &&
      isInside(column, this.columns) &&
      isInside(within, this.tilesPerChip);
    return isTile ? chip * this.tilesPerChip + within : null;
  }
}
