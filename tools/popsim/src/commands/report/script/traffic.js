// A matrix of bytes, with senders running down and receivers across.
//
// Its figures are `bytes[sender][receiver]`, a name for each row, and `marks` that label some rows
// and columns. If a mark starts a chip, a line goes across the matrix there.

function setUpMatrix(part) {
  const LARGEST_SQUARE = 64;
  const LARGEST_MATRIX = 380;
  const LABEL_GAP = 6;

  const { bytes, names, marks, marksChips } = figuresOf(part);
  const squares = new Squares(part.querySelector("canvas"));
  const last = bytes.length - 1;
  const top = Squares.LABEL_HEIGHT;
  let left = 0;
  let size = 0;
  let cursor = { from: 0, to: 0 };

  const squareOf = ({ from, to }) => ({ x: left + to * size, y: top + from * size, size });
  const tipOf = ({ from, to }) =>
    `${names[from]} → ${names[to]}\n${amount(bytes[from][to], "bytes")}`;

  function draw() {
    // Text can be measured only on a canvas that has its font.
    squares.clear(1, 1);
    left = Math.max(...marks.map(({ label }) => squares.widthOf(label))) + LABEL_GAP;
    const side = Math.min(squares.room - left, LARGEST_MATRIX, LARGEST_SQUARE * bytes.length);
    size = side / bytes.length;
    squares.clear(left + side, top + side);

    const colour = colourScale(part, bytes.flat(), "bytes");
    bytes.forEach((row, from) =>
      row.forEach((value, to) =>
        squares.fill(squareOf({ from, to }), value ? colour(value) : null),
      ),
    );
    drawMarks(side);
    if (document.activeElement === squares.canvas) squares.outline(squareOf(cursor));
  }

  // A label is left out where it would touch the one before, or pass the edge.
  function drawMarks(side) {
    const free = { across: 0, down: 0 };
    for (const { row, label } of marks) {
      const at = row * size;
      const width = squares.widthOf(label);
      if (at >= free.across && at + width <= side) {
        squares.label(label, left + at, 0);
        free.across = at + width + LABEL_GAP;
      }
      if (at >= free.down && at + top <= side + 1) {
        squares.label(label, 0, top + at);
        free.down = at + top;
      }
      if (marksChips && row > 0) {
        squares.rule(left + at - 1, top, 1, side);
        squares.rule(left, top + at - 1, side, 1);
      }
    }
  }

  pictureTips.set(squares.canvas, {
    atPointer(event) {
      const { x, y } = squares.pointAt(event);
      const index = (offset) => Math.min(last, Math.floor(offset / size));
      return x < left || y < top ? null : tipOf({ from: index(y - top), to: index(x - left) });
    },
    atCursor: () => ({ text: tipOf(cursor), box: squares.boxInWindow(squareOf(cursor)) }),
  });

  const moveBy = (down, across) => () => {
    cursor = { from: clamp(cursor.from + down, 0, last), to: clamp(cursor.to + across, 0, last) };
    draw();
  };
  onKeys(squares.canvas, {
    ArrowLeft: moveBy(0, -1),
    ArrowRight: moveBy(0, 1),
    ArrowUp: moveBy(-1, 0),
    ArrowDown: moveBy(1, 0),
    Home: moveBy(0, -Infinity),
    End: moveBy(0, Infinity),
  });
  squares.canvas.addEventListener("focus", draw);
  squares.canvas.addEventListener("blur", draw);
  keepDrawn(part, draw);
  draw();
}
