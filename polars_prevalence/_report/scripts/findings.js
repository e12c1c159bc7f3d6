// The sections on pooled studies. They follow the ranking's search and order.

/** Return the number of people to count among: enough to hold 100 cases, up to 100,000. */
function peopleToCount(prevalence) {
  if (prevalence >= 0.1) return 1000;
  if (prevalence >= 0.01) return 10000;
  return PEOPLE;
}

/** Return the rows of the source that a forest plot or a comparison is about. */
function rowsOf(part) {
  return part.dataset.rows.split(" ").map(Number);
}

/** Hide the forest plots and comparisons that are about none of these rows. */
function showPartsAbout(rows) {
  const wanted = new Set(rows.map((row) => data.rows[row.index]));
  const isEverything = rows.length === data.names.length;
  for (const part of document.querySelectorAll(":is(#relative, #studies) [data-rows]")) {
    part.hidden = !isEverything && !rowsOf(part).some((row) => wanted.has(row));
  }
}

/** Show copies of the shortlist's forest plots in its own section, if the page has any. */
function showChosenForests(view) {
  const place = byId("chosen-forests");
  if (!place || place.dataset.chosen === view.chosen.join()) return;
  place.dataset.chosen = view.chosen.join();
  const forests = [...document.querySelectorAll("#studies .forest")];
  const forestsOf = (index) => forests.filter((forest) => rowsOf(forest).includes(data.rows[index]));
  place.replaceChildren();
  for (const forest of new Set(view.chosen.flatMap(forestsOf))) {
    place.appendChild(forest.cloneNode(true)).hidden = false;
  }
  place.parentElement.hidden = view.chosen.length === 0;
}

/** Append a line with the prediction limits of a test's four outcomes, if it has them. */
function addNewSetting(body, row, prevalence, people) {
  const outcomes = outcomeTexts(row.index, prevalence, people, data.newSetting);
  if (outcomes.every(([, limits]) => !limits)) return;
  const line = add(body, "tr");
  add(add(line, "th", "", { scope: "row" }), "small", "in a new setting");
  for (const [, limits] of outcomes) {
    addFigureCell(line, ["", limits], { class: "predicted" });
  }
  add(line, "td", "", { colspan: 2 });
}

/** Draw the summary of findings for the first `most` of these rows, if the page has one. */
function showFindings(rows, view, most) {
  const table = byId("findings");
  if (!table) return;
  showPartsAbout(rows);
  byId("summary").hidden = rows.length === 0;
  const people = peopleToCount(view.prevalence);
  const which = rows.length > most ? `, for the first ${testsText(most)} of the ranking` : "";
  table.caption.textContent =
    `Of ${numberText(people)} people tested at a prevalence of ` +
    `${percentText(view.prevalence)}, with confidence intervals${which}`;
  table.tBodies[0].replaceChildren();
  for (const row of rows.slice(0, most)) {
    const line = addHeadedLine(table.tBodies[0], row.name);
    for (const texts of outcomeTexts(row.index, view.prevalence, people)) {
      addFigureCell(line, texts, { class: "outcome" });
    }
    for (const size of data.sizes[row.index]) {
      add(line, "td", size === null ? NOT_KNOWN : numberText(size), { class: "size" });
    }
    if (row.newSetting) addNewSetting(table.tBodies[0], row, view.prevalence, people);
  }
}
