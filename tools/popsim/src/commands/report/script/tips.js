// The one tip of the page, which a mouse, a finger and the keyboard can each call up.
//
// An element's tip is its `data-tip`. A picture has a tip for each of its parts, so it is listed in
// `pictureTips` with two functions:
//
//   atPointer(event)   the text for the part under the pointer, if there is one
//   atCursor()         `{ text, box }` for the part that the arrow keys have reached

const pictureTips = new Map();

function setUpTips(tip) {
  const MARGIN = 4;
  // A finger hides more than a mouse pointer does.
  const POINTER_REACH = { mouse: 12, other: 24 };
  let followsFocus = false;

  function hide() {
    tip.hidden = true;
    followsFocus = false;
  }

  // Below the box if there is room, or else above it, and always inside the window.
  function show(text, box) {
    tip.textContent = text;
    tip.hidden = false;

    const { clientWidth, clientHeight } = document.documentElement;
    const below = box.bottom + MARGIN;
    const above = box.top - MARGIN - tip.offsetHeight;
    const top = below + tip.offsetHeight < clientHeight ? below : above;
    tip.style.left = `${clamp(box.left, MARGIN, clientWidth - tip.offsetWidth - MARGIN)}px`;
    tip.style.top = `${clamp(top, MARGIN, clientHeight - tip.offsetHeight - MARGIN)}px`;
  }

  function showAtPointer(event) {
    const picture = pictureTips.get(event.target.closest(".picture"));
    const text = picture?.atPointer(event) ?? event.target.closest("[data-tip]")?.dataset.tip;
    if (!text) return hide();

    const reach = POINTER_REACH[event.pointerType] ?? POINTER_REACH.other;
    followsFocus = false;
    show(text, new DOMRect(event.clientX + reach, event.clientY - reach, 0, 2 * reach));
  }

  function showAtFocus() {
    const focused = document.activeElement;
    const owner = focused.closest("[data-tip]");
    const found = owner
      ? { text: owner.dataset.tip, box: owner.getBoundingClientRect() }
      : pictureTips.get(focused)?.atCursor();
    if (!found || found.box.bottom < 0 || found.box.top > innerHeight) {
      tip.hidden = true;
    } else {
      show(found.text, found.box);
    }
    followsFocus = true;
  }

  const isMouse = (event) => event.pointerType === "mouse";
  addEventListener("pointermove", (event) => (isMouse(event) ? showAtPointer(event) : null));
  addEventListener("pointerup", (event) => (isMouse(event) ? null : showAtPointer(event)));
  document.documentElement.addEventListener("pointerleave", (event) => isMouse(event) && hide());

  addEventListener("focusin", (event) => event.target.matches(":focus-visible") && showAtFocus());
  addEventListener("focusout", () => followsFocus && hide());
  // By now a picture has seen the key, and has moved its cursor.
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") hide();
    else if (event.defaultPrevented) showAtFocus();
  });
  addEventListener("scroll", () => (followsFocus ? showAtFocus() : hide()), { capture: true });
}
