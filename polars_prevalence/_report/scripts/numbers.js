// From each test's rates and likelihood ratios to its figures at a prevalence.
//
// A *figure* is [estimate, lower limit, upper limit], with null for what is not known.
// A test's *index* is its position in each of the lists of `data`:
//
//   names                       its label
//   rows                        its row of the source, counted from 1
//   sensitivity, specificity    figures
//   lr_positive, lr_negative    figures
//   correlations                [that of its two rates' errors, each rate's two 95% limits]
//   bends                       [φe, φn]
//   doubts                      the fault that leaves it without limits, or null
//   sizes                       [studies, participants], where the tests are pooled
//
// `data.about` has [header, list of texts] for each descriptive column. `data` also has `isShrunk`,
// and the `prevalence` and `target` at which the page opens.
//
// Where the tests are pooled, `data.newSetting` has the figures and `correlations` again, with
// prediction limits. Its list `decides` says whose verdicts go by those, even where they are not known.
// `correlations` is null unless the tests are pooled or clustered.
//
// A *row* is a test with its figures, verdict and rank in one view: see `rankedRows`.

/** Undo the writing of infinity as the largest number, which JSON makes necessary. */
function withInfinity(_key, value) {
  return value === Number.MAX_VALUE ? Infinity : value;
}

const data = JSON.parse(document.getElementById("data").textContent, withInfinity);
const PEOPLE = 100000;

// What a reader can rank and judge by. A value is shown and typed times its `scale`, and is never
// above `maximum`.
const GOALS = {
  ppv: { name: "PPV", higherIsBetter: true, scale: 100, maximum: 1, firstTarget: data.target },
  npv: { name: "NPV", higherIsBetter: true, scale: 100, maximum: 1, firstTarget: 0.999 },
  missed: {
    name: "Missed per 100,000",
    higherIsBetter: false,
    scale: 1,
    maximum: PEOPLE,
    firstTarget: 100,
  },
};

/** Apply an increasing function to a figure. */
function mapRising(figure, transform) {
  return figure.map((value) => (value === null ? null : transform(value)));
}

/** Apply a decreasing function to a figure, which swaps its limits. */
function mapFalling([estimate, lower, upper], transform) {
  return mapRising([estimate, upper, lower], transform);
}

/** Bayes' rule: the chance of the condition after a result with this likelihood ratio. */
function chanceOfCondition(ratio, prevalence) {
  return 1 / (1 + (1 - prevalence) / (prevalence * ratio));
}

/** Bayes' rule: the chance of not having it. As 1 minus the other, it would lose digits. */
function chanceOfNoCondition(ratio, prevalence) {
  return 1 / (1 + (prevalence * ratio) / (1 - prevalence));
}

/** Return a test's PPV, as a figure. */
function ppvOf(index, prevalence, source = data) {
  return mapRising(source.lr_positive[index], (ratio) => chanceOfCondition(ratio, prevalence));
}

/** Return a test's NPV, as a figure. */
function npvOf(index, prevalence, source = data) {
  return mapFalling(source.lr_negative[index], (ratio) => chanceOfNoCondition(ratio, prevalence));
}

/** Return the figure for the people who have the condition and test negative. */
function missedOf(sensitivity, prevalence, people) {
  return mapFalling(sensitivity, (rate) => (1 - rate) * prevalence * people);
}

/** Return four figures: the people who are found, missed, cleared and falsely alarmed. */
function outcomesOf(index, prevalence, people, source = data) {
  const sensitivity = source.sensitivity[index];
  const specificity = source.specificity[index];
  const cases = prevalence * people;
  const others = (1 - prevalence) * people;
  return [
    mapRising(sensitivity, (rate) => rate * cases),
    missedOf(sensitivity, prevalence, people),
    mapRising(specificity, (rate) => rate * others),
    mapFalling(specificity, (rate) => (1 - rate) * others),
  ];
}

/** Return a test's figure for each measure, from `data` or from `data.newSetting`. */
function figuresOfTest(index, prevalence, source) {
  return {
    ppv: ppvOf(index, prevalence, source),
    npv: npvOf(index, prevalence, source),
    missed: missedOf(source.sensitivity[index], prevalence, PEOPLE),
    sensitivity: source.sensitivity[index],
    specificity: source.specificity[index],
  };
}

/** Return the target of the goal that the reader has chosen. */
function targetOf(view) {
  return view.targets[view.goal];
}

/** Say whether a value meets the target. One that differs from it only by rounding error does. */
function meetsTarget(value, view) {
  const target = targetOf(view);
  const margin = GOALS[view.goal].higherIsBetter ? value - target : target - value;
  return margin >= -1e-12 * target;
}

/** Return "pass", "uncertain", "fail" or "none", from the worse and the better limit. */
function verdictOf(worse, better, view) {
  if (worse === null) return "none";
  if (meetsTarget(worse, view)) return "pass";
  if (meetsTarget(better, view)) return "uncertain";
  return "fail";
}

/** Compare two values for sorting, with the higher or the lower first, and null always last. */
function compareValues(one, other, highestFirst) {
  if (one === other) return 0;
  if (one === null) return 1;
  if (other === null) return -1;
  return highestFirst ? other - one : one - other;
}

/** Return a test's figures and its verdict. With a source for a new setting, that decides. */
function judgedFigures(index, view, source, inNewSetting) {
  const figures = figuresOfTest(index, view.prevalence, source);
  const newSetting = inNewSetting && figuresOfTest(index, view.prevalence, inNewSetting);
  const judged = (newSetting ?? figures)[view.goal];
  const [estimate, ...limits] = judged;
  const [worseLimit, betterLimit] = GOALS[view.goal].higherIsBetter ? limits : limits.reverse();
  const verdict = verdictOf(worseLimit, betterLimit, view);
  return { ...figures, newSetting, judged, estimate, worseLimit, verdict };
}

/** Return `data.newSetting` if a test's verdict goes by it, and otherwise null. */
function newSettingOf(index) {
  return data.newSetting?.decides[index] ? data.newSetting : null;
}

/** Return a row for every test, the best first. The worse limit decides, and then the estimate. */
function rankedRows(view) {
  const { higherIsBetter } = GOALS[view.goal];
  const rows = data.names.map((name, index) => ({
    index,
    name,
    doubt: data.doubts[index],
    ...judgedFigures(index, view, data, newSettingOf(index)),
  }));
  rows.sort(
    (one, other) =>
      compareValues(one.worseLimit, other.worseLimit, higherIsBetter) ||
      compareValues(one.estimate, other.estimate, higherIsBetter),
  );
  rows.forEach((row, position) => {
    row.rank = position + 1;
  });
  return rows;
}
