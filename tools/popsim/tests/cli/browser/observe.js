// Looks at a report for `reader.rs`. It runs before the page's own script, and uses none of it.

const observe = (() => {
  const TEXT_CONTRAST = 4.5;
  // Some 20 characters. A column of names that is narrower has collapsed.
  const NAME_PIXELS = 150;

  // These have the colours of a table's first rows, and there may be thousands of them.
  const LATER_ROWS = "tr:nth-child(n + 10)";

  const errors = [];
  addEventListener("error", (event) => errors.push(event.message));
  addEventListener("unhandledrejection", (event) => errors.push(String(event.reason)));
  addEventListener("securitypolicyviolation", (event) =>
    errors.push(`it asked for ${event.blockedURI}`),
  );

  const visible = (selector) =>
    [...document.querySelectorAll(selector)].filter((element) =>
      element.checkVisibility({ visibilityProperty: true }),
    );

  function find(selector) {
    const [element] = visible(selector);
    if (!element) throw new Error(`no ${selector} is visible`);
    return element;
  }

  const frame = () => new Promise(requestAnimationFrame);
  const channels = (colour) => colour.match(/[\d.]+/g).map(Number);

  // As WCAG 2 defines them.
  function luminance(colour) {
    const linear = (c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
    const [red, green, blue] = colour.map((channel) => linear(channel / 255));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  }
  function contrast(...colours) {
    const [a, b] = colours.map((colour) => luminance(colour) + 0.05);
    return Math.max(a / b, b / a);
  }

  function backgroundOf(element) {
    const colour = channels(getComputedStyle(element).backgroundColor);
    return colour[3] === 0 ? backgroundOf(element.parentElement) : colour;
  }

  function colourAt(selector, [x, y]) {
    const canvas = find(selector);
    const pixel = canvas.getContext("2d").getImageData(x * canvas.width, y * canvas.height, 1, 1);
    return [...pixel.data].slice(0, 3);
  }

  const isText = (node) => node.nodeType === Node.TEXT_NODE && node.data.trim();
  const isFaint = (element) =>
    [...element.childNodes].some(isText) &&
    contrast(channels(getComputedStyle(element).color), backgroundOf(element)) < TEXT_CONTRAST;
  const overflows = (element) => element.scrollWidth > element.clientWidth + 1;
  function isOutsideWindow(element) {
    const { left, right, top, bottom } = element.getBoundingClientRect();
    return left < 0 || top < 0 || right > innerWidth || bottom > innerHeight;
  }

  return {
    colourAt,
    texts: (selector) => visible(selector).map((element) => element.value ?? element.innerText),
    hasFocus: (selector) => document.activeElement.closest(selector) !== null,
    isInWindow: (selector) => !isOutsideWindow(find(selector)),
    selectText: (selector) => find(selector).select(),
    contrastAt: (selector, place) =>
      contrast(colourAt(selector, place), backgroundOf(find(selector))),

    // The left and right edge of each element that matches.
    edges: (selector) =>
      visible(selector)
        .map((element) => element.getBoundingClientRect())
        .map(({ left, right }) => [left, right]),

    async settle() {
      do await frame();
      while (document.querySelector("[aria-busy]") && errors.length === 0);
    },

    // Returns the window's point for a place of an element.
    async bringIntoView(selector, [x, y]) {
      const element = find(selector);
      element.scrollIntoView({ block: "center" });
      await frame();
      const box = element.getBoundingClientRect();
      return [box.left + x * box.width, box.top + y * box.height];
    },

    // What no report may ever have.
    faults() {
      const faults = (fault, selector, isFaulty) =>
        visible(selector)
          .filter(isFaulty)
          .slice(0, 3)
          .map((element) => `${fault}: ${element.outerHTML.slice(0, 200)}`);
      return [
        ...errors,
        ...faults("a name became markup", "img, b", () => true),
        ...faults("too wide", "html, section, .scroll, td, th", overflows),
        ...faults("collapsed", "td.name", (cell) => cell.clientWidth < NAME_PIXELS),
        ...faults("too faint", `body :not(${LATER_ROWS} *)`, isFaint),
        ...faults("out of sight", "#tip", isOutsideWindow),
        ...faults("no figure", "body", (body) => /NaN|undefined|Infinity/.test(body.innerText)),
      ];
    },
  };
})();
