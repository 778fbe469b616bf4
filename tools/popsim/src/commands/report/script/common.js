// What the other scripts share. They are joined into one, in the order that `mod.rs` gives.
//
// Invariant: users' names are only ever written as text, never as markup.
"use strict";

const count = (value) => Math.round(value).toLocaleString("en-US");
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const themeColour = (name) => getComputedStyle(document.body).getPropertyValue(name).trim();

// The figures that `widgets::figures` put into a part of the page.
const figuresOf = (part) => JSON.parse(part.querySelector("script").textContent);

// Bytes are rounded as in the rest of the page, and any other unit is exact.
function amount(value, unit) {
  if (unit !== "bytes") return `${count(value)} ${unit}`;
  const power = Math.min(4, Math.floor(Math.log2(Math.max(value, 1)) / 10));
  return power ? `${(value / 1024 ** power).toFixed(1)} ${"KMGT"[power - 1]}iB` : `${value} B`;
}

// A new element. Strings among the children become text.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// A user's name, which may wrap after any "/".
function code(name) {
  const parts = name.split(/(?<=\/)/).flatMap((part) => [part, element("wbr", "")]);
  return element("code", "", ...parts);
}

// Calls `draw` whenever a part of the page changes its width, or the page its theme.
function keepDrawn(part, draw) {
  let width = part.clientWidth;
  new ResizeObserver(() => {
    if (part.clientWidth === width) return;
    width = part.clientWidth;
    // Drawing changes the part's height, which an observer may not do in the same frame.
    requestAnimationFrame(draw);
  }).observe(part);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
}

// Gives keys their actions, by the keys' names. The browser keeps its shortcuts, such as Alt+Left.
function onKeys(part, actions) {
  part.addEventListener("keydown", (event) => {
    const action = actions[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action(event);
  });
}
