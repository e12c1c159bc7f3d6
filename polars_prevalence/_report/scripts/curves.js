// PPV and NPV against the prevalence, with a line for each test of the shortlist.

// The nth test has the nth colour and dashes, so the lines differ in black and white too.
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"];
const DASHES = ["", "7 3", "2 2", "9 3 2 3", "12 6", "1 5"];
const PLOT = { left: 62, right: 402, top: 10, bottom: 228 }; // in the units of a chart's viewBox
const STEPS = 100; // along each line

// `height` places a value from 0, at the foot of its chart, to 1 at the top. `bend` is the position
// of the curve's landmark in `data.bends`.
const CHARTS = {
  ppv: {
    figureOf: ppvOf,
    ticks: [0, 0.25, 0.5, 0.75, 1],
    height: (ppv) => ppv,
    bend: 0,
  },
  npv: {
    figureOf: npvOf,
    ticks: [0, 0.9, 0.99, 0.999, 0.9999, 0.99999],
    height: (npv) => Math.min(-Math.log10(1 - npv) / 5, 1), // each further 9 is one step up
    bend: 1,
  },
};

/** Return the attributes of the line of the test at this position in the shortlist. */
function lineStyle(position) {
  return { class: "curve", stroke: COLOURS[position], "stroke-dasharray": DASHES[position] };
}

/** Append a short piece of a test's line, for a legend or a heading. */
function addLineSample(parent, position) {
  const sample = add(parent, "svg", "", { class: "sample", "aria-hidden": true });
  add(sample, "line", "", { x1: 0, x2: "100%", y1: "50%", y2: "50%", ...lineStyle(position) });
}

/** Return a chart's scales. The prevalence spans enough powers of ten to hold the reader's. */
function chartScales(measure, prevalence) {
  const decades = Math.max(4, Math.ceil(-Math.log10(prevalence)));
  return {
    decades,
    x: (share) => PLOT.right + ((PLOT.right - PLOT.left) * Math.log10(share)) / decades,
    y: (value) => PLOT.bottom - (PLOT.bottom - PLOT.top) * CHARTS[measure].height(value),
  };
}

/** Draw a line from the top of a chart to its foot. */
function addUpright(chart, x, kind) {
  add(chart, "line", "", { class: kind, x1: x, x2: x, y1: PLOT.top, y2: PLOT.bottom });
}

/** Draw a line across a chart. */
function addLevel(chart, y, kind) {
  add(chart, "line", "", { class: kind, x1: PLOT.left, x2: PLOT.right, y1: y, y2: y });
}

/** Draw a chart's grid, and label its axes. */
function addAxes(chart, measure, { decades, x, y }) {
  const addLabel = (text, atX, atY, anchor) => {
    add(chart, "text", text, { x: atX, y: atY, "text-anchor": anchor });
  };
  for (const tick of CHARTS[measure].ticks) {
    addLevel(chart, y(tick), "grid");
    addLabel(percentText(tick), PLOT.left - 5, y(tick) + 4, "end");
  }
  for (let power = 0; power <= decades; power += Math.ceil(decades / 5)) {
    const tick = 10 ** -power;
    addUpright(chart, x(tick), "grid");
    addLabel(percentText(tick), x(tick), PLOT.bottom + 17, "middle");
  }
  addLabel("Prevalence (log scale)", (PLOT.left + PLOT.right) / 2, PLOT.bottom + 36, "middle");
}

/** Draw one test: the band between its limits, its line, and a dot where that bends most. */
function addCurve(chart, measure, index, position, { decades, x, y }) {
  const { figureOf, bend } = CHARTS[measure];
  const prevalences = [];
  for (let step = 0; step <= STEPS; step += 1) {
    prevalences.push(Math.min(10 ** (decades * (step / STEPS - 1)), 0.9999));
  }
  const figures = prevalences.map((prevalence) => figureOf(index, prevalence));
  const [estimates, lowers, uppers] = [0, 1, 2].map((part) =>
    figures.map((figure, step) => `${x(prevalences[step])},${y(figure[part])}`),
  );
  const [firstEstimate, firstLower] = figures[0];
  if (firstEstimate === null) return;

  const fill = COLOURS[position];
  if (firstLower !== null) {
    const outline = [...lowers, ...uppers.reverse()];
    add(chart, "polygon", "", { points: outline.join(" "), fill, opacity: 0.1 });
  }
  add(chart, "polyline", "", { points: estimates.join(" "), ...lineStyle(position) });
  const landmark = data.bends[index][bend];
  if (landmark >= prevalences[0] && landmark < 1) {
    const [value] = figureOf(index, landmark);
    add(chart, "circle", "", { cx: x(landmark), cy: y(value), r: 4, fill, stroke: "#fff" });
  }
}

/** Draw the chart of "ppv" or "npv" for these rows, with its legend. */
function showCurves(measure, rows, view) {
  const chart = byId(`${measure}-curve`);
  const legend = byId(`${measure}-legend`);
  const scales = chartScales(measure, view.prevalence);
  chart.replaceChildren();
  legend.replaceChildren();
  addAxes(chart, measure, scales);
  rows.forEach((row, position) => {
    addCurve(chart, measure, row.index, position, scales);
    const entry = add(legend, "li");
    addLineSample(entry, position);
    add(entry, "bdi", row.name);
  });
  addUpright(chart, scales.x(view.prevalence), "prevalence");
  if (measure === view.goal) {
    const y = scales.y(targetOf(view));
    const isNearTop = y < PLOT.top + 20;
    addLevel(chart, y, "target");
    add(chart, "text", "Target", { x: PLOT.left + 4, y: isNearTop ? y + 14 : y - 4 });
  }
}
