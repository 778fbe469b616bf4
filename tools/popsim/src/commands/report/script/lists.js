// Long lists: tables that sort and filter, and arrow keys in place of hundreds of tab stops.

// Of the elements in a list that have a `tabindex`, Tab reaches one, and the arrows the rest.
function setUpArrows(list) {
  function move(to) {
    const stops = stopsOf(list);
    const from = stops.indexOf(document.activeElement);
    stops[clamp(to(from), 0, stops.length - 1)].focus();
  }
  const back = () => move((from) => from - 1);
  const forward = () => move((from) => from + 1);

  onKeys(list, {
    ArrowUp: back,
    ArrowLeft: back,
    ArrowDown: forward,
    ArrowRight: forward,
    Home: () => move(() => 0),
    End: () => move(() => Infinity),
  });
  list.addEventListener("focusin", (event) => setTabStop(list, event.target));
  setTabStop(list);
}

function stopsOf(list) {
  return [...list.querySelectorAll("[tabindex]")].filter((stop) => !stop.closest("[hidden]"));
}

function setTabStop(list, stop = stopsOf(list)[0]) {
  list.querySelector('[tabindex="0"]')?.setAttribute("tabindex", -1);
  stop?.setAttribute("tabindex", 0);
}

// A table from `table.rs`. Figures sort from the largest, and names from the first.
function setUpTable(listing) {
  const headings = [...listing.querySelectorAll("thead th")];
  const body = listing.querySelector("tbody");
  const rows = [...body.rows];
  const all = listing.querySelector("output")?.textContent;
  const collator = new Intl.Collator("en", { numeric: true });

  function showFromTop() {
    listing.querySelector(".scroll").scrollTop = 0;
    setTabStop(body);
  }

  function sortBy(heading) {
    const wasAscending = heading.getAttribute("aria-sort") === "ascending";
    const ascends = heading.hasAttribute("aria-sort") ? !wasAscending : heading.cellIndex === 0;
    headings.forEach((each) => each.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", ascends ? "ascending" : "descending");

    const compare = (first, second) => {
      const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
      return "value" in a.dataset
        ? a.dataset.value - b.dataset.value
        : collator.compare(a.textContent, b.textContent);
    };
    body.append(...[...rows].sort((a, b) => (ascends ? compare(a, b) : compare(b, a))));
    showFromTop();
  }

  function filterBy(text) {
    const wanted = text.trim().toLowerCase();
    for (const row of rows) row.hidden = !row.cells[0].textContent.toLowerCase().includes(wanted);

    const found = rows.filter((row) => !row.hidden);
    const share = found.reduce((sum, row) => sum + Number(row.dataset.share ?? 0), 0);
    const cost = share ? `, with ${share.toFixed(1)}% of the cycles` : "";
    const summary = `${count(found.length)} of ${count(rows.length)}${cost}`;
    listing.querySelector("output").textContent = wanted ? summary : all;
    showFromTop();
  }

  for (const heading of headings) {
    heading.querySelector("button")?.addEventListener("click", () => sortBy(heading));
  }
  listing
    .querySelector("input")
    ?.addEventListener("input", (event) => filterBy(event.target.value));
}
