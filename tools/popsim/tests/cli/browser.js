// Uses a report as a person would, for `browser.rs`. The graph is that of `viewers::profile`: on 12
// tiles, drawn 8 across, `SCOPE/data` lies on tiles 0..4 and tile 9 adds it up.

function start(scenario, scope) {
  const failures = [];
  const expect = (holds, what) => holds || failures.push(what);
  addEventListener("error", (event) => failures.push(event.message));
  addEventListener("securitypolicyviolation", (event) =>
    failures.push(`it asked for ${event.blockedURI}`),
  );

  const find = (selector) => document.querySelector(selector);
  const expectText = (element, ...parts) =>
    parts.forEach((part) =>
      expect(element.innerText.includes(part), `no '${part}' in '${element.innerText}'`),
    );

  // Sends an event to whatever is on top at a point of an element, given as fractions of its size.
  function point(type, selector, [x, y] = [0.5, 0.5]) {
    find(selector).scrollIntoView({ block: "center" });
    const box = find(selector).getBoundingClientRect();
    const at = {
      clientX: box.left + x * box.width,
      clientY: box.top + y * box.height,
      bubbles: true,
    };
    document.elementFromPoint(at.clientX, at.clientY).dispatchEvent(new PointerEvent(type, at));
  }

  function expectTip(selector, at, ...parts) {
    point("pointermove", selector, at);
    expect(find("#tip").offsetHeight > 0, `no tip over ${selector}`);
    expectText(find("#tip"), ...parts);
  }

  function colourAt(selector, [x, y]) {
    const canvas = find(selector);
    return [
      ...canvas.getContext("2d").getImageData(x * canvas.width, y * canvas.height, 1, 1).data,
    ];
  }

  const tile = (number) => [((number % 8) + 0.5) / 8, (Math.floor(number / 8) + 0.5) / 2];
  const tileColour = (number) => colourAt("#chip canvas", tile(number)).join();
  function expectColoured(expected) {
    const coloured = [...Array(12).keys()]
      .filter((number) => tileColour(number) !== tileColour(11))
      .join();
    expect(coloured === expected, `tiles ${coloured} are coloured, not ${expected}`);
  }

  const scenarios = {
    run() {
      expectColoured("0,1,2,3,9");
      expect(tileColour(1) !== tileColour(9), "more memory has the same colour");
      point("click", "#chip button:nth-child(2)");
      expectColoured("9");
      find("#chip select").value = 0;
      find("#chip select").dispatchEvent(new Event("change"));
      expectColoured("0,1,2,3");
      expectTip("#chip canvas", tile(2), "Tile 2", `${scope}/data: 3.9 KiB`);
      point("click", "#variables tr:nth-child(2) button");
      expectColoured("9");
      point("click", "#chip canvas", tile(3));
      expectText(find("#chip aside"), `${scope}/data`, "3.9 KiB");

      const sent = [0.95, 0.15];
      const idle = [0.15, 0.95];
      expect(
        colourAt("#traffic canvas", sent).join() !== colourAt("#traffic canvas", idle).join(),
        "no traffic",
      );
      expectTip("#traffic canvas", sent, "tile 1 → tile 9", "39.1 KiB");
      expectTip("#timeline .step", undefined, `${scope}/add`, "10 × compute", "slowest: tile 9");
      expectTip("#memory .peak", undefined, `${scope}/add`);
      expectTip("#costs tr[data-tip] .name", undefined, `1 vertex of ${scope}`);
      expectText(find("#timeline"), "loop × 5");
      expectText(find("#findings"), "Tile 9 sets its length", "11 of 12 tiles never compute");
      point("click", "#timeline .step:last-child");
      expect(find(".pan").scrollLeft > 0, "the timeline did not zoom");
      point("pointermove", "h1");
      expect(find("#tip").offsetHeight === 0, "the tip stayed");
    },

    overflow() {
      expectColoured("0,1,2,3,9");
      const [red, green] = colourAt("#chip canvas", tile(1));
      expect(red > 2 * green, "a tile that overflows is not red");
      expectText(find("#findings"), "does not fit", "Tile 9 needs", "worst of 5");
      expectText(find("#memory"), "624.0 KiB", "buffers and scratch", `${scope}/add`);
      expect(
        !find("#timeline") && !find("#traffic"),
        "it shows the times of a graph that never ran",
      );
    },
  };

  addEventListener("load", () => {
    try {
      scenarios[scenario]();
      expectText(find("header"), "<b>", scope);
      expectText(find("#variables"), `${scope}/data: float32`);
      expect(!find("img, b") && document.scripts.length === 2, "a name became markup");
      expect(
        document.documentElement.scrollWidth <= innerWidth,
        "the page is wider than the window",
      );
    } catch (error) {
      failures.push(error.stack);
    }
    document.documentElement.dataset.verdict = failures.join("; ") || "passed";
  });
}
