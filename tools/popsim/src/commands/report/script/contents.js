// What lies on each tile, from the footprints that `footprints.rs` packed.

// Returns `{ layers, holders, peaks }`, whose footprints `bytesOn` can read.
async function unpackFootprints(packed) {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  const json = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(json).json();
}

// A footprint goes from tile 0, as pairs of a number of tiles and the bytes on each of them.
function bytesOn(footprint, tile) {
  let end = 0;
  for (let pair = 0; pair < footprint.length; pair += 2) {
    end += footprint[pair];
    if (tile < end) return footprint[pair + 1];
  }
  return 0;
}

function unfold(footprint) {
  const values = [];
  for (let pair = 0; pair < footprint.length; pair += 2) {
    for (let tile = 0; tile < footprint[pair]; tile++) values.push(footprint[pair + 1]);
  }
  return values;
}

// Lists what a tile holds at its peak, which adds up to its memory, and then its other variables.
function listContents(panel, holders, tile) {
  const atPeak = (holder) => bytesOn(holder.atPeak ?? holder.footprint, tile);
  const otherwise = (holder) => bytesOn(holder.footprint, tile) - atPeak(holder);

  function list(body, bytesOf) {
    const held = holders.map((holder) => ({ holder, bytes: bytesOf(holder) }));
    const rows = held.filter(({ bytes }) => bytes > 0).sort((a, b) => b.bytes - a.bytes);
    body.replaceChildren(...rows.map(holderRow));
    setTabStop(body);
    return rows.length;
  }

  list(panel.querySelector(".held tbody"), atPeak);
  const others = panel.querySelector("details");
  others.hidden = list(others.querySelector("tbody"), otherwise) === 0;
}

function holderRow({ holder, bytes }) {
  let name = element("span", "", holder.name);
  if (holder.id) {
    name = element("button", "link", code(holder.name));
    name.dataset.show = holder.id;
    name.tabIndex = -1;
  }
  return element("tr", "", element("td", "name", name), element("td", "number", count(bytes)));
}
