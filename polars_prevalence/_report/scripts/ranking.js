// The ranking: the order of its rows, the sentences above it, and the table.

const MOST_DETAILS = 10; // descriptive columns under a row, besides those that a search found
const alphabet = new Intl.Collator("en", { numeric: true });
const headings = [...document.querySelectorAll("#tests thead th")];

/** Say whether the view sorts its column from high to low. Each starts with its best first. */
function sortsDescending(view) {
  const higherIsBetter = view.sort in MEASURES && view.sort !== "missed";
  return higherIsBetter !== view.reversed;
}

/** Sort rows in place by the view's column, and return them. A figure sorts by its estimate. */
function sortRows(rows, view) {
  const descending = sortsDescending(view);
  if (view.sort === "name") {
    const direction = descending ? -1 : 1;
    return rows.sort((one, other) => direction * alphabet.compare(one.name, other.name));
  }
  const verdicts = Object.keys(VERDICT_WORDS);
  const valueOf = (row) => {
    if (view.sort === "rank") return row.rank;
    if (view.sort === "verdict") return verdicts.indexOf(row.verdict);
    return row[view.sort][0];
  };
  return rows.sort((one, other) => compareValues(valueOf(one), valueOf(other), descending));
}

/** Return the sentence that gives the settings, and counts the verdicts of the rows that match. */
function tallySentence(rows, view) {
  const search = view.search.trim();
  if (rows.length === 0) {
    return `No test matches “${search}”. Try fewer words, or clear the search.`;
  }
  const count = (verdict) => numberText(rows.filter((row) => row.verdict === verdict).length);
  const ofAll = search ? ` of ${numberText(data.names.length)} that match “${search}”` : "";
  return (
    `At a prevalence of ${percentText(view.prevalence)}, against ${targetWords(view)}: ` +
    `${count("pass")} pass, ${count("uncertain")} uncertain, ${count("fail")} fail and ` +
    `${count("none")} with no verdict, among ${testsText(rows.length)}${ofAll}.`
  );
}

/** Write the tally, any problem with the search, and the rule for verdicts and ranks. */
function showTally(rows, view) {
  const { higherIsBetter } = GOALS[view.goal];
  const worse = higherIsBetter ? "lower" : "upper";
  const better = higherIsBetter ? "upper" : "lower";
  const kind = rows.some((row) => row.newSetting) ? "prediction" : "confidence";
  const forPooled =
    " Prediction limits, which the bars also show, are for a new setting such as yours." +
    " A test with one study has only its confidence limits.";
  byId("ranking").classList.toggle("is-searched", view.search !== "");
  byId("tally").textContent = tallySentence(rows, view);
  byId("search-problem").textContent = searchProblem(searchTerms(view.search));
  byId("rule").textContent =
    `Pass: even the ${worse} ${kind} limit meets the target. ` +
    `Fail: even the ${better} limit does not. Uncertain: the target lies between them. ` +
    `The rank (#) is by the ${worse} limit.${kind === "prediction" ? forPooled : ""}`;
}

/** Return the ends of the bars' scale, which holds the target and all these rows. */
function barRange(rows, view) {
  const known = rows.flatMap((row) => row.judged).filter((value) => value !== null);
  if (view.goal === "npv") return [Math.min(targetOf(view), ...known), 1];
  if (view.goal === "missed") return [0, Math.max(targetOf(view), ...known)];
  return [0, 1];
}

/** Draw a figure as a bar, with a mark at the target. */
function addBar(cell, [estimate, lower, upper], [low, high], target) {
  const x = (value) => `${(100 * (value - low)) / (high - low)}%`;
  const bar = add(cell, "svg", "", { class: "bar", "aria-hidden": true });
  const midway = { y1: "50%", y2: "50%" };
  add(bar, "line", "", { class: "track", x1: 0, x2: "100%", ...midway });
  if (lower !== null) {
    add(bar, "line", "", { class: "interval", x1: x(lower), x2: x(upper), ...midway });
  }
  add(bar, "line", "", { class: "target", x1: x(target), x2: x(target), y1: 0, y2: "100%" });
  if (estimate !== null) {
    add(bar, "circle", "", { cx: x(estimate), cy: "50%", r: 3 });
  }
}

/** Cut a long text to its first 70 characters. */
function shortened(text) {
  return text.replace(/^(.{70}).{4,}/su, "$1…");
}

/**
 * Write a test's descriptive columns, as in "maker: Acme · lot: 7".
 *
 * Only the first few are written, and shortened. One more is written whole wherever the row would
 * otherwise not show what the search found.
 */
function addDetails(parent, index, terms) {
  const filled = aboutColumns.filter((column) => column.texts[index]);
  const usual = filled.slice(0, MOST_DETAILS);
  const shortTexts = new Map(usual.map((column) => [column, shortened(column.texts[index])]));
  const isVisible = (term) => {
    const texts = term.column
      ? [shortTexts.get(term.column) ?? ""]
      : [data.names[index], ...shortTexts.values()];
    return texts.some((text) => folded(text).includes(term.words));
  };
  for (const column of filled) {
    const found = termsFoundIn(column, index, terms);
    const text = found.every(isVisible) ? shortTexts.get(column) : column.texts[index];
    if (text === undefined) continue;
    if (parent.hasChildNodes()) parent.append(" · ");
    parent.append(`${column.header}: `);
    addMarkedText(add(parent, "b", "", { dir: "auto" }), text, found);
  }
}

/** Append one test to the table: a line of figures, and a line of details. */
function addTest(row, view, terms, range) {
  const body = add(byId("tests"), "tbody");
  const line = add(body, "tr");
  add(line, "td", row.rank);
  const label = add(add(line, "th", "", { scope: "row" }), "label");
  const checkbox = add(label, "input", "", { type: "checkbox", value: row.index });
  checkbox.checked = view.chosen.includes(row.index);
  add(label, "bdi", row.name);
  addVerdictCell(line, row, view);
  for (const [measure, heading] of Object.entries(MEASURES)) {
    const texts = figureTexts(row[measure], measure, view);
    const cell = addFigureCell(line, texts, { class: measure, "data-label": heading });
    if (measure === view.goal) addBar(cell, row.judged, range, targetOf(view));
  }

  const detailsLine = add(body, "tr", "", { class: "details" });
  add(detailsLine, "td");
  const detailsCell = add(detailsLine, "td", "", { colspan: headings.length - 1 });
  addDetails(add(detailsCell, "small"), row.index, terms);
}

/** Draw the table with the first `most` of these rows. */
function showTable(rows, view, most) {
  const shown = rows.slice(0, most);
  const terms = searchTerms(view.search);
  const range = barRange(shown, view);
  for (const body of [...byId("tests").tBodies]) {
    body.remove();
  }
  for (const row of shown) {
    addTest(row, view, terms, range);
  }
  const direction = sortsDescending(view) ? "descending" : "ascending";
  for (const heading of headings) {
    heading.ariaSort = heading.dataset.key === view.sort ? direction : null;
  }
  const [from, to] = range.map((end) => valueText(end, view.goal, view));
  byId("scale").textContent = `Bars run from ${from} to ${to}, and the upright mark is the target.`;
  byId("tests").hidden = rows.length === 0;
  byId("more").hidden = shown.length === rows.length;
  byId("more").textContent =
    `Show more (${numberText(shown.length)} of ${numberText(rows.length)} shown)`;
}
