// Brings to life whichever parts this page has.

const PARTS = {
  "#tip": setUpTips,
  "[data-arrows]": setUpArrows,
  ".listing": setUpTable,
  "#tiles": setUpTiles,
  "#timeline": setUpTimeline,
  ".matrix": setUpMatrix,
};
for (const [selector, setUp] of Object.entries(PARTS)) {
  for (const part of document.querySelectorAll(selector)) setUp(part);
}
