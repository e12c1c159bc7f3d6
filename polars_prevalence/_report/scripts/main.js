// The events. Each one changes the view, and the page is then drawn from the view.

const LEAST_FINDINGS = 200; // the summary of findings has no button to show more
const SLIDERS = ["slider", ...CLASSES.map((name) => `dependence-${name}-slider`)];
const PAUSE_IN_TYPING = 600; // milliseconds; until then, "1 in" may be on its way to "1 in 500"

let view;
let allRows; // every test, by rank
let listedRows; // those that match the search, in the table's order
let valueBeforeEdit = null; // of the number box that is being typed in
let refusalTimer;
let placeBeforePrint = null; // how far the page was scrolled, and what had the focus
let scopeOfNextPrint = null; // set by the shortlist's own button, in place of the view's scope

/** Return the rows of the shortlist, in the order in which they were ticked. */
function chosenRows() {
  return view.chosen.map((index) => allRows.find((row) => row.index === index));
}

/** Return the rows to print or download, for one of `SCOPES`. */
function rowsInScope(scope) {
  if (scope === "shortlist") return sortRows(chosenRows(), view);
  if (scope === "passes") return listedRows.filter((row) => row.verdict === "pass");
  return listedRows;
}

/** Download the rows of one of `SCOPES`. As on paper, any series goes with all but the passes. */
function download(scope) {
  const series = scope === "passes" ? null : seriesRow(view);
  downloadRows(rowsInScope(scope).concat(series ?? []), scope, view);
}

/** Draw the first `most` of these rows, in the ranking and in the summary of findings. */
function showRows(rows, view, most) {
  showTable(rows, view, most);
  showFindings(rows, view, Math.max(most, LEAST_FINDINGS));
}

/** Draw all that depends on the shortlist. */
function showChosen() {
  showShortlist(view.chosen.length > 0 ? chosenRows() : listedRows.slice(0, 1), view);
  showChosenForests(view);
  showSeries(chosenRows(), view);
  const hasNothingInScope = rowsInScope(view.scope).length === 0;
  byId("print").disabled = hasNothingInScope;
  byId("download").disabled = hasNothingInScope;
}

/** Draw the whole page. The control with the id `inUse` keeps what the reader has put in it. */
function showAll(inUse) {
  allRows = rankedRows(view);
  listedRows = sortRows(matchingRows(allRows, searchTerms(view.search)), view);
  showControls(view, inUse);
  showTally(listedRows, view);
  showRows(listedRows, view, view.shown);
  showChosen();
}

/** Change some parts of the view, and redraw the page in place. */
function change(changes, inUse) {
  view = { ...view, ...changes };
  keepingPlace(() => showAll(inUse));
  // Browsers ignore a flood of changes to the address, so a slider saves when it is let go.
  if (!SLIDERS.includes(inUse)) saveInAddress(view);
}

/** Draw the view that the address holds. */
function openAddress() {
  let unused;
  [view, unused] = readAddress();
  valueBeforeEdit = null;
  byId("link-problem").textContent = linkProblem(unused);
  showAll();
}

/**
 * Take each key that is typed in a number box.
 *
 * Text that is refused brings back the value from before the edit. Otherwise "100" would leave in
 * force the 10 that was typed on the way to it.
 */
function onNumberTyped(input) {
  const box = NUMBER_BOXES[input.id];
  valueBeforeEdit ??= box.value(view);
  const value = box.read(input.value, view);
  change(box.changes(value ?? valueBeforeEdit, view), input.id);
  clearTimeout(refusalTimer);
  if (value === null) refusalTimer = setTimeout(() => showRefusal(input, view), PAUSE_IN_TYPING);
}

/** End the edit of a number box: show the value in force, and say if the text was refused. */
function onNumberFinished(input) {
  clearTimeout(refusalTimer);
  if (NUMBER_BOXES[input.id].read(input.value, view) === null) showRefusal(input, view);
  input.value = boxText(input.id, view);
  input.removeAttribute("aria-invalid");
  valueBeforeEdit = null;
}

/** Put a test on the shortlist, or take it off. The table is not redrawn, so it keeps the focus. */
function choose(index, isWanted) {
  const others = view.chosen.filter((other) => other !== index);
  view = fittedToShortlist({ ...view, chosen: isWanted ? [...others, index] : others });
  for (const checkbox of document.querySelectorAll("#tests input")) {
    checkbox.checked = view.chosen.includes(Number(checkbox.value));
  }
  showControls(view);
  showChosen();
  saveInAddress(view);
}

/** Take a tick in the ranking, unless the shortlist is full. */
function onTick(checkbox) {
  const isRefused = checkbox.checked && view.chosen.length === MOST_CHOSEN;
  choose(Number(checkbox.value), checkbox.checked && !isRefused);
  const refusal = `The shortlist holds ${MOST_CHOSEN} tests: untick one first.`;
  checkbox.setCustomValidity(isRefused ? refusal : "");
  checkbox.reportValidity();
}

/** Put a test first (0) or second (1) in the series. If it holds the other place, the two swap. */
function putInSeries(position, index) {
  const series = view.series.map((other) => (other === index ? view.series[position] : other));
  series[position] = index;
  change({ series });
}

/** Sort by a column, or reverse the order if the table is sorted by it already. */
function sortBy(key) {
  change({ sort: key, reversed: key === view.sort && !view.reversed });
}

/** Show three times as many rows, and move the focus to the first new one. */
function showMore() {
  const firstNew = view.shown;
  change({ shown: 3 * view.shown });
  byId("tests").tBodies[firstNew].querySelector("input").focus();
}

/** Lay the page out for paper: every row in scope, and any shortlist before the ranking. */
function prepareForPaper() {
  placeBeforePrint ??= { top: scrollY, focused: document.activeElement };
  const scope = scopeOfNextPrint ?? view.scope;
  const rows = rowsInScope(scope);
  const subsets = {
    matching: "",
    passes: `This printout lists only those that pass: ${testsText(rows.length)}.`,
    shortlist: `This printout lists only the shortlist: ${testsText(rows.length)}.`,
  };
  byId("printed-scope").textContent = subsets[scope];
  const onPaper = scope === "shortlist" ? { ...view, search: "" } : view;
  showTally(scope === "shortlist" ? rows : listedRows, onPaper);
  showRows(rows, onPaper, Infinity);
  if (scope === "passes") {
    byId("comparison").hidden = true;
    byId("series").hidden = true;
  } else if (view.chosen.length > 0) {
    byId("ranking").before(byId("comparison"), byId("series"));
  }
}

/** Undo `prepareForPaper`. */
function returnToScreen() {
  scopeOfNextPrint = null;
  byId("printed-scope").textContent = "";
  byId("ranking").after(byId("comparison"), byId("series"));
  showAll();
  if (placeBeforePrint === null) return;
  const { top, focused } = placeBeforePrint;
  placeBeforePrint = null;
  const redrawn = () => document.querySelector(`#tests [value="${focused.value}"]`);
  (focused.isConnected ? focused : redrawn())?.focus({ preventScroll: true });
  scrollTo(0, top);
}

/** Call a function, with the element that the event happened on, for each event of a type. */
function on(id, type, handle) {
  byId(id).addEventListener(type, (event) => handle(event.target));
}

for (const id of Object.keys(NUMBER_BOXES)) {
  on(id, "input", onNumberTyped);
  on(id, "blur", onNumberFinished);
  byId(id).addEventListener("keydown", (event) => {
    if (event.key === "Enter") onNumberFinished(event.target);
  });
}
on("slider", "input", (slider) => {
  const prevalence = 10 ** Number(slider.value);
  change({ prevalence: Number(prevalence.toPrecision(2)) }, slider.id);
});
for (const name of CLASSES) {
  on(`dependence-${name}-slider`, "input", (slider) => {
    change(NUMBER_BOXES[`dependence-${name}`].changes(slider.value / 100, view), slider.id);
  });
}
for (const id of SLIDERS) {
  on(id, "change", () => saveInAddress(view));
}
on("goal", "input", (menu) => change({ goal: menu.value }));
on("scope", "input", (menu) => change({ scope: menu.value }));
on("first", "input", (menu) => putInSeries(0, Number(menu.value)));
on("second", "input", (menu) => putInSeries(1, Number(menu.value)));
on("search", "input", (input) => {
  change({ search: input.value, shown: FIRST_ROWS }, input.id);
  revealRanking();
});
byId("controls").addEventListener("submit", (event) => event.preventDefault());

for (const heading of headings) {
  heading.addEventListener("click", () => sortBy(heading.dataset.key));
}
on("tests", "change", onTick);
on("more", "click", showMore);
on("compare", "click", () => {
  byId("shortlist-heading").focus();
  byId("comparison").scrollIntoView();
});
on("back", "click", () => {
  byId("ranking-heading").focus();
  scrollTo(0, 0);
});
on("shortlist", "click", (clicked) => {
  if (!clicked.matches("button")) return;
  choose(Number(clicked.value), false);
  byId("shortlist-heading").focus();
});

on("download", "click", () => download(view.scope));
on("print", "click", () => print());
on("download-shortlist", "click", () => download("shortlist"));
on("print-shortlist", "click", () => {
  scopeOfNextPrint = "shortlist";
  print();
});
addEventListener("beforeprint", prepareForPaper);
addEventListener("afterprint", returnToScreen);

// The table's headings stick under the controls, whose height depends on the window's width.
const controlsObserver = new ResizeObserver(() => {
  document.body.style.setProperty("--controls-height", `${byId("controls").offsetHeight}px`);
});
controlsObserver.observe(byId("controls"));

addEventListener("hashchange", openAddress);
addEventListener("pageshow", openAddress); // a browser may restore old values in the controls
openAddress();
document.body.dataset.ready = "true";
