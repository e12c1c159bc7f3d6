// The *view* is all that the reader has chosen. The page's address holds it, so a link shares it.
//
//   prevalence, goal, targets    `targets` has a value for each of `GOALS`
//   search, sort, reversed       which rows the ranking lists, and in what order
//   shown                        how many of them are on the screen
//   chosen                       the indexes of the shortlist
//   series                       the indexes of the two tests in series
//   dependence                   between their errors: for each of `CLASSES`, a value, or null until one is given
//   scope                        what is printed and downloaded: one of `SCOPES`

const MOST_CHOSEN = 6;
const FIRST_ROWS = 25;
const SORT_KEYS = ["rank", "name", "verdict", ...Object.keys(MEASURES)];
const SCOPES = ["matching", "passes", "shortlist"];
const CLASSES = ["cases", "controls"];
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

/** Return a function that reads one of these choices, and gives null for other text. */
function oneOf(choices) {
  return (text) => (choices.includes(text) ? text : null);
}

/**
 * Read the address. Return [its view, the parameters that could not be used].
 *
 * Whatever is missing or invalid takes its default.
 */
function readAddress() {
  const unused = [...new URLSearchParams(location.hash.slice(1))];
  const take = (name, read = (text) => text) => {
    const position = unused.findIndex(([key, text]) => key === name && read(text) !== null);
    return position < 0 ? null : read(unused.splice(position, 1)[0][1]);
  };
  const takeTests = (name, most, isAllowed) => {
    const indexes = [];
    const read = (text) => {
      const index = indexOfLinkName.get(text);
      return index !== undefined && isAllowed(index) && !indexes.includes(index) ? index : null;
    };
    for (let count = 0; count < most; count += 1) {
      const index = take(name, read);
      if (index !== null) indexes.push(index);
    }
    return indexes;
  };

  const goal = take("goal", oneOf(Object.keys(GOALS))) ?? "ppv";
  const targets = {};
  for (const [key, { firstTarget }] of Object.entries(GOALS)) {
    targets[key] = take(targetParameter(key, goal), (text) => readTarget(text, key)) ?? firstTarget;
  }
  const ofBothClasses = take("dependence", readDependence) ?? null;
  const dependence = {};
  for (const name of CLASSES) {
    dependence[name] = take(`dependence-${name}`, readDependence) ?? ofBothClasses;
  }
  const chosen = takeTests("test", MOST_CHOSEN, () => true);
  const view = fittedToShortlist({
    prevalence: take("prevalence", readPrevalence) ?? data.prevalence,
    goal,
    targets,
    search: take("search") ?? "",
    sort: take("sort", oneOf(SORT_KEYS)) ?? SORT_KEYS[0],
    reversed: take("reversed", oneOf(["yes", ""])) !== null,
    shown: Math.max(take("shown", readWhole) ?? 0, FIRST_ROWS),
    chosen,
    series: takeTests("series", 2, (index) => chosen.includes(index)),
    dependence,
    scope: take("scope", oneOf(SCOPES)) ?? SCOPES[0],
  });
  return [view, unused];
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
  for (const [name, value] of Object.entries(view.dependence)) {
    if (value !== null) parameters.set(`dependence-${name}`, typedText(100 * value));
  }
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

/** Say why these parameters of a link were not used. That is empty if there are none. */
function linkProblem(unused) {
  const quoted = (texts) => texts.map((text) => `“${text}”`).join(", ");
  const gone = [];
  const unreadable = [];
  const sentences = [];
  for (const [name, text] of unused) {
    if (name === "rows") {
      sentences.push("This link gives its tests by row number, which may have changed. Tick them again.");
    } else if (name === "test" && !indexOfLinkName.has(text)) {
      gone.push(text);
    } else {
      unreadable.push(`${name}=${text}`);
    }
  }
  if (gone.length > 0) {
    const count = testsText(gone.length);
    sentences.push(`This link names ${count} that the page does not have: ${quoted(gone)}.`);
  }
  if (unreadable.length > 0) {
    sentences.push(`Part of this link could not be used: ${quoted(unreadable)}. Check the settings.`);
  }
  return sentences.join(" ");
}
