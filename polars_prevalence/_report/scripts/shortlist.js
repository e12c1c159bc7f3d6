// The chosen tests side by side. Until some are chosen, the first test of the table stands in.

const OUTCOMES = ["found", "missed", "cleared", "false alarms"];

/** Say in a sentence how often a test's positive result is right. */
function ppvSentence(ppv) {
  if (ppv === null) return "This test's rates do not say how often a positive result is right.";
  let people = `about ${Math.round(100 * ppv)}`;
  if (ppv > 0 && ppv < 0.005) people = "fewer than 1";
  if (ppv >= 0.995 && ppv < 1) people = "more than 99";
  const verb = people.endsWith(" 1") ? "has" : "have";
  const caveat = ppv === 1 ? ", if the study's lack of false alarms holds" : "";
  return `Of 100 people who test positive, ${people} ${verb} the condition${caveat}.`;
}

/** Head a column for each test with its line in the charts, its name and a button to remove it. */
function addShortlistHead(table, rows, canRemove) {
  const line = add(add(table, "thead"), "tr");
  add(line, "td");
  rows.forEach((row, position) => {
    const { name } = row;
    const cell = add(line, "th", "", { scope: "col" });
    addLineSample(cell, position);
    add(cell, "bdi", name);
    if (canRemove) {
      const attributes = { type: "button", value: row.index, "aria-label": `Remove ${name}` };
      add(cell, "button", "Remove", attributes);
    }
  });
}

/** Append a line to a table's body, with its heading, and return it. */
function addHeadedLine(body, heading) {
  const line = add(body, "tr");
  add(line, "th", heading, { scope: "row" });
  return line;
}

/** Append a line of verdicts and a line for each measure, with a column for each row. */
function addVerdictsAndFigures(body, rows, view) {
  const verdictLine = addHeadedLine(body, `Verdict on ${targetWords(view)}`);
  for (const row of rows) {
    addVerdictCell(verdictLine, row, view);
  }
  for (const [measure, heading] of Object.entries(MEASURES)) {
    const line = addHeadedLine(body, heading);
    for (const row of rows) {
      addFigureCell(line, figureTexts(row[measure], measure, view));
    }
  }
}

/** Append the lines of the shortlist: verdicts, figures, outcomes and descriptive columns. */
function addShortlistBody(table, rows, view) {
  const body = add(table, "tbody");
  addVerdictsAndFigures(body, rows, view);
  const outcomesOfTests = rows.map((row) => outcomeTexts(row.index, view.prevalence, PEOPLE));
  OUTCOMES.forEach((outcome, cell) => {
    const line = addHeadedLine(body, `Of 100,000: ${outcome}`);
    for (const outcomes of outcomesOfTests) {
      const [estimate, limits] = outcomes[cell];
      // The limits of the missed cases stand above, with the digits that their verdict needs.
      addFigureCell(line, [estimate, outcome === "missed" ? "" : limits], { class: "outcome" });
    }
  });
  for (const { header, texts } of aboutColumns) {
    if (!rows.some((row) => texts[row.index])) continue;
    const line = addHeadedLine(body, header);
    for (const row of rows) {
      add(line, "td", texts[row.index], { dir: "auto" });
    }
  }
}

/** Draw the section that compares these rows, and the button that leads to it. */
function showShortlist(rows, view) {
  const hasShortlist = view.chosen.length > 0;
  byId("hint").textContent = `Tick up to ${MOST_CHOSEN} tests to compare or combine them.`;
  byId("compare").hidden = !hasShortlist;
  byId("compare").textContent = `Go to the shortlist (${view.chosen.length})`;
  byId("comparison").hidden = rows.length === 0;
  if (rows.length === 0) return;

  const subject = hasShortlist ? "The shortlist" : "The first test of the table";
  byId("shortlist-heading").textContent =
    `${subject}, at a prevalence of ${percentText(view.prevalence)}`;
  byId("sentence").textContent = rows.length === 1 ? ppvSentence(rows[0].ppv[0]) : "";
  byId("shortlist-actions").hidden = !hasShortlist;
  const table = byId("shortlist");
  table.replaceChildren();
  addShortlistHead(table, rows, hasShortlist);
  addShortlistBody(table, rows, view);
  showCurves("ppv", rows, view);
  showCurves("npv", rows, view);
}
