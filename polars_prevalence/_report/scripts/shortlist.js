// The chosen tests side by side, and the summary of findings.
const OUTCOMES = ["found", "missed", "cleared", "false alarms"];

function sentence({ ppv: [share] }) {
  if (share === null) return "This test's rates do not say how often a positive result is right.";
  const people =
    share > 0 && share < 0.005 ? "fewer than 1" : share >= 0.995 && share < 1 ? "more than 99" : `about ${Math.round(100 * share)}`;
  const caveat = share === 1 ? ", if the study's lack of false alarms holds" : "";
  return `Of 100 people who test positive, ${people} ${/ 1$/.test(people) ? "has" : "have"} the condition${caveat}.`;
}

function showShortlist(rows, view) {
  const chosen = view.chosen.length;
  byId("compare").textContent = chosen ? `Go to the shortlist (${chosen})` : `Tick up to ${MOST_CHOSEN} tests to compare them`;
  byId("compare").disabled = !chosen;
  byId("comparison").hidden = !rows.length;
  if (!rows.length) return;
  byId("shortlist-heading").textContent = `${chosen ? "The shortlist" : "The first test of the table"}, at ${percent(view.prevalence)}`;
  byId("sentence").textContent = rows.length === 1 ? sentence(rows[0]) : "";
  byId("shortlist").replaceChildren();
  const head = add(add(byId("shortlist"), "thead"), "tr");
  add(head, "td");
  rows.forEach((row, place) => {
    const cell = add(head, "th", "", { scope: "col" });
    add(add(cell, "svg"), "line", "", { x1: 0, x2: "100%", y1: "50%", y2: "50%", ...stroke(place) });
    add(cell, "bdi", row.name);
    if (chosen) add(cell, "button", "Remove", { type: "button", value: row.index, "aria-label": `Remove ${row.name}` });
  });
  const body = add(byId("shortlist"), "tbody");
  const across = (heading, addCell) => {
    const line = add(body, "tr");
    add(line, "th", heading, { scope: "row" });
    for (const row of rows) addCell(line, row);
  };
  across(`Verdict on ${targetWords(view)}`, (line, row) => addVerdict(line, row, view));
  for (const [key, heading] of Object.entries(FIGURES)) {
    across(heading, (line, row) => addFigure(line, row[key], (value) => rounded(value, key, view)));
  }
  OUTCOMES.forEach((heading, cell) => {
    across(`Of 100,000: ${heading}`, (line, row) => {
      const figure = wholeOutcomes(row.index, view.prevalence, PEOPLE)[cell];
      const words = figure[0] === 0 && outcomes(row.index, view.prevalence, PEOPLE)[cell][0] > 0 ? "under 1" : null;
      // The limits of the missed cases stand above, with the digits that their verdict needs.
      addFigure(line, words || heading === "missed" ? [figure[0], null, null] : figure, (n) => words ?? whole(n), { class: "outcome" });
    });
  });
  for (const [column, texts] of data.about.filter(([, texts]) => rows.some((row) => texts[row.index]))) {
    across(wording(column), (line, row) => add(line, "td", texts[row.index], { dir: "auto" }));
  }
  for (const [key, figure] of Object.entries({ ppv, npv })) showCurves(key, figure, rows, view);
}

function showFindings(rows, view, most) {
  const table = byId("findings");
  if (!table) return;
  const [all, wanted] = [data.names, rows.map((row) => row.name)].map((names) => new Set(names));
  for (const forest of document.querySelectorAll(".forest")) {
    const name = forest.querySelector("figcaption").textContent;
    forest.hidden = all.has(name) && !wanted.has(name);
  }
  table.parentNode.hidden = !rows.length;
  const people = view.prevalence < 0.01 ? PEOPLE : 1000;
  const some = rows.length > most ? `, for the first ${whole(most)} tests of the ranking` : "";
  table.caption.textContent = `Of ${whole(people)} people tested at a prevalence of ${percent(view.prevalence)}, with limits${some}`;
  table.tBodies[0].replaceChildren();
  for (const row of rows.slice(0, most)) {
    const line = add(table.tBodies[0], "tr");
    add(line, "th", row.name, { scope: "row" });
    for (const figure of wholeOutcomes(row.index, view.prevalence, people)) addFigure(line, figure, whole);
    for (const size of data.sizes[row.index]) add(line, "td", size === null ? "–" : whole(size), { class: "size" });
  }
}
