// The *view* is all that the reader has chosen. The page's address holds it, so a link shares it.
//
//   prevalence, goal, targets    `targets` has a value for each of `GOALS`
//   search, sort, reversed       which rows the ranking lists, and in what order
//   shown                        how many of them are on the screen
//   chosen                       the indexes of the shortlist
//   series, dependence           the indexes of the two tests in series, and their dependence
//   scope                        what is printed and downloaded: one of `SCOPES`

const MOST_CHOSEN = 6;
const FIRST_ROWS = 25;
const SORT_KEYS = ["rank", "name", "verdict", ...Object.keys(MEASURES)];
const SCOPES = ["matching", "passes", "shortlist"];
const ROW_NUMBER = /^Row \d+$|(?<=\(|, )row \d+(?=\)$)/;

/**
 * Return the name by which a link refers to each test. That is usually its label.
 *
 * A label such as "Row 7" would move to another test when the source gains a row. In a link, the
 * test's rates stand in place of the row number.
 */
function namesForLinks() {
  const timesSeen = new Map();
  return data.names.map((label, index) => {
    const name = label.replace(ROW_NUMBER, () => {
      const rates = [...data.sensitivity[index], ...data.specificity[index]];
      const texts = rates.map((rate) => (rate === null ? "" : Number(rate.toPrecision(5))));
      return `rates ${texts.join(" ")}`;
    });
    const times = (timesSeen.get(name) ?? 0) + 1;
    timesSeen.set(name, times);
    return times === 1 ? name : `${name} #${times}`;
  });
}

const linkNames = namesForLinks();
const indexOfLinkName = new Map(linkNames.map((name, index) => [name, index]));

/** Return the parameters in the page's address. */
function addressParameters() {
  return new URLSearchParams(location.hash.slice(1));
}

/** Return the value if it is one of the choices, and otherwise the first choice. */
function oneOf(value, choices) {
  return choices.includes(value) ? value : choices[0];
}

/** Return the indexes of the tests with these names, leaving out any that the page lacks. */
function indexesOf(names) {
  return names.map((name) => indexOfLinkName.get(name)).filter((index) => index !== undefined);
}

/** Read the view from the address. Whatever is missing or invalid takes its default. */
function viewFromAddress() {
  const given = addressParameters();
  const goal = oneOf(given.get("goal"), Object.keys(GOALS));
  const targets = {};
  for (const [key, { firstTarget }] of Object.entries(GOALS)) {
    targets[key] = readTarget(given.get(targetParameter(key, goal)), key) ?? firstTarget;
  }
  const chosen = [...new Set(indexesOf(given.getAll("test")))].slice(0, MOST_CHOSEN);
  return fittedToShortlist({
    prevalence: readPrevalence(given.get("prevalence")) ?? data.prevalence,
    goal,
    targets,
    search: given.get("search") ?? "",
    sort: oneOf(given.get("sort"), SORT_KEYS),
    reversed: given.has("reversed"),
    shown: Math.max(Number.parseInt(given.get("shown"), 10) || 0, FIRST_ROWS),
    chosen,
    series: indexesOf(given.getAll("series")),
    dependence: readDependence(given.get("dependence")) ?? 0,
    scope: oneOf(given.get("scope"), SCOPES),
  });
}

/** Return the name under which the address holds a goal's target. */
function targetParameter(goal, chosenGoal) {
  return goal === chosenGoal ? "target" : `${goal}-target`;
}

/** Return the view with its series and its scope reset, if the shortlist does not allow them. */
function fittedToShortlist(view) {
  const { chosen, series } = view;
  const isValid = series.length === 2 && series.every((index) => chosen.includes(index));
  const lacksShortlist = view.scope === "shortlist" && chosen.length === 0;
  return {
    ...view,
    series: isValid ? series : chosen.slice(0, 2),
    scope: lacksShortlist ? SCOPES[0] : view.scope,
  };
}

/** Put the view in the address, without adding a step to the browser's history. */
function saveInAddress(view) {
  const parameters = new URLSearchParams();
  parameters.set("prevalence", typedText(100 * view.prevalence));
  parameters.set("goal", view.goal);
  for (const [goal, { scale, firstTarget }] of Object.entries(GOALS)) {
    if (goal === view.goal || view.targets[goal] !== firstTarget) {
      parameters.set(targetParameter(goal, view.goal), typedText(scale * view.targets[goal]));
    }
  }
  if (view.search) parameters.set("search", view.search);
  if (view.sort !== SORT_KEYS[0]) parameters.set("sort", view.sort);
  if (view.reversed) parameters.set("reversed", "yes");
  if (view.shown > FIRST_ROWS) parameters.set("shown", view.shown);
  if (view.scope !== SCOPES[0]) parameters.set("scope", view.scope);
  if (view.dependence > 0) parameters.set("dependence", typedText(100 * view.dependence));
  for (const index of view.chosen) {
    parameters.append("test", linkNames[index]);
  }
  if (view.series.some((index, position) => index !== view.chosen[position])) {
    for (const index of view.series) {
      parameters.append("series", linkNames[index]);
    }
  }
  history.replaceState(null, "", `#${parameters}`);
}

/** Say which of the tests in the address could not be ticked. That is empty if all were. */
function linkProblem() {
  const given = addressParameters();
  if (given.has("rows")) {
    return "This link gives its tests by row number, which may have changed. Tick them again.";
  }
  const gone = given.getAll("test").filter((name) => !indexOfLinkName.has(name));
  if (gone.length === 0) return "";
  const names = gone.map((name) => `“${name}”`).join(", ");
  return `This link names ${testsText(gone.length)} that the page does not have: ${names}.`;
}
