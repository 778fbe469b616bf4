// Moves the timeline's view, by buttons, keys, a mouse or a finger.

function setUpTimeline(section) {
  // What a button or a key multiplies the view by, and how much of it a chosen bar fills.
  const ZOOM = 2;
  const FILL = 0.9;
  // A turn of the wheel by this many pixels doubles the view.
  const WHEEL_PIXELS = 200;

  const timeline = new Timeline(section, figuresOf(section));
  const { picture, tracks } = timeline;

  const middleOf = (bar) => (bar.start + bar.end) / 2;
  const zoomTo = (bar) => timeline.view((bar.end - bar.start) / FILL, middleOf(bar), 0.5);
  const zoomBy = (factor, fraction = 0.5) =>
    timeline.view(timeline.span / factor, timeline.start + fraction * timeline.span, fraction);
  const panBy = (views) => timeline.view(timeline.span, timeline.start + views * timeline.span, 0);
  const zooms = { in: () => zoomBy(ZOOM), out: () => zoomBy(1 / ZOOM), reset: () => zoomBy(0) };

  // The middle of as much of the cursor's bar as is in view.
  function cursorCycle() {
    const inView = (cycle) => clamp(cycle, timeline.start, timeline.start + timeline.span);
    return (inView(timeline.cursor.bar.start) + inView(timeline.cursor.bar.end)) / 2;
  }

  // The view follows a cursor that leaves it.
  function moveCursor({ track, bar }) {
    timeline.cursor = { track, bar };
    const isOutside = bar.end <= timeline.start || bar.start >= timeline.start + timeline.span;
    if (isOutside) timeline.view(timeline.span, middleOf(bar), 0.5);
    else timeline.draw();
  }

  const along = (bars) => (event) => {
    if (event.shiftKey) return panBy(Math.sign(bars) / 4);
    const { track, bar } = timeline.cursor;
    const index = clamp(tracks[track].indexOf(bar) + bars, 0, tracks[track].length - 1);
    moveCursor({ track, bar: tracks[track][index] });
  };
  const across = (rows) => () => {
    const track = clamp(timeline.cursor.track + rows, 0, tracks.length - 1);
    moveCursor(timeline.nearest(track, cursorCycle()));
  };
  const zoomAtCursor = (factor) => () =>
    zoomBy(factor, (cursorCycle() - timeline.start) / timeline.span);

  onKeys(picture, {
    "+": zoomAtCursor(ZOOM),
    "=": zoomAtCursor(ZOOM),
    "-": zoomAtCursor(1 / ZOOM),
    0: zooms.reset,
    Enter: () => zoomTo(timeline.cursor.bar),
    ArrowLeft: along(-1),
    ArrowRight: along(1),
    Home: along(-Infinity),
    End: along(Infinity),
    ArrowUp: across(-1),
    ArrowDown: across(1),
  });
  for (const button of section.querySelectorAll("[data-zoom]")) {
    button.addEventListener("click", zooms[button.dataset.zoom]);
  }

  // The wheel alone still scrolls the page. A pinch on a touchpad comes as Ctrl and the wheel.
  picture.addEventListener("wheel", (event) => {
    const isZoom = event.ctrlKey || event.metaKey;
    if (!isZoom && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    if (isZoom) zoomBy(2 ** (-event.deltaY / WHEEL_PIXELS), timeline.fractionAt(event));
    else panBy(event.deltaX / timeline.width);
  });

  // A finger cannot hover, so its first tap on a bar only shows the tip.
  let tapped = null;
  onDragOrTap(picture, {
    drag: (pixels) => panBy(-pixels / timeline.width),
    tap(event) {
      const found = timeline.barAt(event);
      if (!found) return;
      moveCursor(found);
      if (event.pointerType === "mouse" || found.bar === tapped) zoomTo(found.bar);
      tapped = found.bar;
    },
  });

  pictureTips.set(picture, {
    atPointer: (event) => timeline.barAt(event)?.bar.tip,
    atCursor: () => ({
      text: timeline.cursor.bar.tip,
      box: timeline.marker.getBoundingClientRect(),
    }),
  });
  keepDrawn(section, () => timeline.draw());
  timeline.draw();
}

// Tells a sideways drag, which is reported as it goes, from a press that stays in one place.
function onDragOrTap(part, { drag, tap }) {
  const SLACK_PIXELS = 5;
  let press = null;

  part.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    press = { x: event.clientX, isDrag: false };
    part.setPointerCapture(event.pointerId);
  });
  part.addEventListener("pointermove", (event) => {
    if (!press) return;
    press.isDrag ||= Math.abs(event.clientX - press.x) > SLACK_PIXELS;
    if (!press.isDrag) return;
    drag(event.clientX - press.x);
    press.x = event.clientX;
  });
  part.addEventListener("pointerup", (event) => {
    if (press && !press.isDrag) tap(event);
    press = null;
  });
  part.addEventListener("pointercancel", () => (press = null));
}
