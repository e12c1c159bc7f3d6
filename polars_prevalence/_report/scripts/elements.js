// The pieces from which the page is drawn. A user's words only ever become text nodes.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const VERDICT_WORDS = {
  pass: "✓ Pass",
  uncertain: "? Uncertain",
  fail: "✗ Fail",
  none: "No verdict",
};
// The figures of a row, with their headings.
const MEASURES = {
  ppv: "PPV",
  npv: "NPV",
  missed: GOALS.missed.name,
  sensitivity: "Sensitivity",
  specificity: "Specificity",
};

/** Return the element with this id. */
function byId(id) {
  return document.getElementById(id);
}

/** Append an element with this text and these attributes to a parent, and return it. */
function add(parent, tag, text = "", attributes = {}) {
  const isDrawing = tag === "svg" || parent instanceof SVGElement;
  const child = isDrawing
    ? document.createElementNS(SVG_NAMESPACE, tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    child.setAttribute(name, value);
  }
  child.textContent = text;
  return parent.appendChild(child);
}

/** Append a cell with an estimate above its limits, and return it. */
function addFigureCell(line, [estimateText, limitsText], attributes) {
  const cell = add(line, "td", estimateText, attributes);
  add(cell, "small", limitsText);
  return cell;
}

/** Append a cell with a row's verdict and any prediction limits, or the reason why it has none. */
function addVerdictCell(line, row, view) {
  const texts = [VERDICT_WORDS[row.verdict], reasonForNoVerdict(row)];
  if (row.newSetting && row.verdict !== "none") {
    texts[1] = `in a new setting, ${figureTexts(row.judged, view.goal, view)[1]}`;
  }
  addFigureCell(line, texts, { class: `verdict ${row.verdict}` });
}

/** Say why a row has no verdict. That is empty if it has one. */
function reasonForNoVerdict(row) {
  if (row.verdict !== "none") return "";
  if (row.doubt) return row.doubt;
  if (row.estimate === null) return "its rates do not define this";
  return row.newSetting ? "nothing is known of a new setting" : "no limits are known";
}

/** Describe the target, as in "a PPV of at least 80%". */
function targetWords(view) {
  const target = targetOf(view);
  if (view.goal === "missed") {
    return `at most ${typedText(target)} missed cases per 100,000 people tested`;
  }
  const article = view.goal === "npv" ? "an" : "a";
  return `${article} ${GOALS[view.goal].name} of at least ${percentText(target)}`;
}

/** Describe the dependence of the two tests in series. */
function dependenceWords(view) {
  const amounts = CLASSES.map((name) => `${percentText(view.dependence[name] ?? 0)} among ${name}`);
  return `a dependence of ${amounts.join(" and ")}`;
}

/** Write a column's header as it is shown: "marketing_status" becomes "marketing status". */
function headerWords(header) {
  return header.replaceAll("_", " ");
}

/** Write a number of tests, as in "1 test" or "1,200 tests". */
function testsText(count) {
  return count === 1 ? "1 test" : `${numberText(count)} tests`;
}
