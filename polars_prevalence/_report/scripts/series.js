// Two tests of the shortlist in series: a result is positive only if both are.
//
// The figures are those of `pp.serial`, as a browser test checks. `_evidence/combined.py` explains
// the limits of the rates, and `_limits/ratio_limits.py` those of the likelihood ratios.

/**
 * Return the chance that two tests are both positive, among people for whom each has this chance.
 *
 * With independence it is the product. With full dependence it is the smaller chance. The
 * dependence, from 0 to 1, moves it from the one to the other.
 */
function chanceOfBoth(first, second, dependence) {
  return first * second + dependence * (Math.min(first, second) - first * second);
}

/** Return the chance that at least one of two tests is negative, from each one's chance. */
function chanceOfEither(first, second, dependence) {
  return 1 - chanceOfBoth(1 - first, 1 - second, dependence);
}

/** Return the figure of a rate of the series, from the two tests' figures and one of the above. */
function rateInSeries(one, other, chance, dependence) {
  if (one[0] === null || other[0] === null) return [null, null, null];
  const joined = (move) => chance(move(one), move(other), dependence);
  const estimate = joined(([rate]) => rate);
  if (one[1] === null || other[1] === null) return [estimate, null, null];

  // MOVER moves each rate to its limit alone, and goes no further than both at once.
  const distance = (end) =>
    Math.hypot(
      chance(one[end], other[0], dependence) - estimate,
      chance(one[0], other[end], dependence) - estimate,
    );
  const lower = Math.max(estimate - distance(1), joined(([, limit]) => limit));
  const upper = Math.min(estimate + distance(2), joined(([, , limit]) => limit));
  // Those limits are widened to hold a move of both rates, each part of the way.
  const step = (atFullDependence) => Math.SQRT1_2 + dependence * (atFullDependence - Math.SQRT1_2);
  const worse = joined(([rate, limit]) => rate + (limit - rate) * step(1));
  const better = joined(([rate, , limit]) =>
    rate === 1 ? 1 : 1 - (1 - rate) * ((1 - limit) / (1 - rate)) ** step(1.2),
  );
  return [estimate, Math.min(lower, worse), Math.max(upper, better)];
}

/** Return the correlation that the rates of a series inherit from each test's own two rates. */
function correlationInSeries(tests, dependence) {
  if (!tests[0].correlation) return 0;
  let covariance = 0;
  const variances = { cases: 0, controls: 0 };
  tests.forEach(({ correlation: [correlation, ...limits] }, position) => {
    const { sensitivity, specificity } = tests[1 - position];
    const found = (rate) => chanceOfBoth(rate, sensitivity[0], dependence.cases);
    const cleared = (rate) => chanceOfEither(rate, specificity[0], dependence.controls);
    const onCases = found(limits[1]) - found(limits[0]);
    const onControls = cleared(limits[3]) - cleared(limits[2]);
    covariance += correlation * onCases * onControls;
    variances.cases += onCases ** 2;
    variances.controls += onControls ** 2;
  });
  return covariance / Math.sqrt(variances.cases * variances.controls) || 0;
}

/** Return the lower limit of one figure over another, by MOVER-R. */
function lowerLimitOfQuotient([top, topLower], [bottom, , bottomUpper], correlation) {
  const drop = top - topLower;
  const rise = bottomUpper - bottom;
  const covariance = correlation * drop * rise;
  const constant = topLower * (top + drop);
  const discriminant =
    constant * rise ** 2 + (drop * bottom) ** 2 + covariance * (covariance - 2 * top * bottom);
  const root = constant / (top * bottom - covariance + Math.sqrt(Math.abs(discriminant)));
  return Math.max(root || 0, topLower / bottomUpper || 0);
}

/** Return one figure over another, as a figure. */
function quotientOf(top, bottom, correlation) {
  const estimate = top[0] / bottom[0];
  if (top[0] === null || bottom[0] === null || Number.isNaN(estimate)) return [null, null, null];
  if (top[1] === null || bottom[1] === null) return [estimate, null, null];
  const lower = lowerLimitOfQuotient(top, bottom, correlation);
  const upper = 1 / lowerLimitOfQuotient(bottom, top, correlation);
  return [estimate, Math.min(lower, estimate), Math.max(upper, estimate)];
}

/** Say whether the reader has given each class a dependence. Limits and a verdict need that. */
function hasDependence(view) {
  return !Object.values(view.dependence).includes(null);
}

/** Return a source like `data`, whose one test is the series. `sourceOf` gives each test's own. */
function seriesSource(view, sourceOf) {
  const dependence = Object.fromEntries(CLASSES.map((name) => [name, view.dependence[name] ?? 0]));
  const usable = (figure) => (hasDependence(view) ? figure : [figure[0], null, null]);
  const [first, second] = view.series.map((index) => ({
    sensitivity: usable(sourceOf(index).sensitivity[index]),
    specificity: usable(sourceOf(index).specificity[index]),
    correlation: sourceOf(index).correlations?.[index],
  }));
  const found = rateInSeries(first.sensitivity, second.sensitivity, chanceOfBoth, dependence.cases);
  const cleared = rateInSeries(first.specificity, second.specificity, chanceOfEither, dependence.controls);
  // Each ratio has one rate and the complement of the other, which turns the correlation round.
  const correlation = -correlationInSeries([first, second], dependence);
  const complement = (figure) => mapFalling(figure, (rate) => 1 - rate);
  return {
    sensitivity: [found],
    specificity: [cleared],
    lr_positive: [quotientOf(found, complement(cleared), correlation)],
    lr_negative: [quotientOf(complement(found), cleared, correlation)],
  };
}

/** Return the series as a row, which has no index and no rank. It is null without two tests. */
function seriesRow(view) {
  if (view.series.length < 2) return null;
  const inNewSetting = view.series.some(newSettingOf)
    ? seriesSource(view, (index) => newSettingOf(index) ?? data)
    : null;
  return {
    name: view.series.map((index) => data.names[index]).join(", confirmed by "),
    dependence: view.dependence,
    doubt: hasDependence(view) ? null : "each class needs a dependence",
    ...judgedFigures(0, view, seriesSource(view, () => data), inNewSetting),
  };
}

/** Offer the shortlist in one of the two menus, and select a test. */
function showSeriesMenu(menu, selected, view) {
  const offered = [...menu.options].map((option) => Number(option.value));
  if (offered.join() !== view.chosen.join()) {
    menu.replaceChildren();
    for (const index of view.chosen) {
      add(menu, "option", data.names[index], { value: index });
    }
  }
  menu.value = selected;
}

/** Draw the section on two tests in series, given the rows of the shortlist. */
function showSeries(rows, view) {
  const series = seriesRow(view);
  byId("series").hidden = series === null;
  if (series === null) return;
  const [first, second] = view.series;
  showSeriesMenu(byId("first"), first, view);
  showSeriesMenu(byId("second"), second, view);

  const table = byId("series-figures");
  table.caption.textContent =
    `${series.name}, at a prevalence of ${percentText(view.prevalence)}, ` +
    `with ${dependenceWords(view)}`;
  table.tBodies[0].replaceChildren();
  addVerdictsAndFigures(table.tBodies[0], [rows.find((row) => row.index === first), series], view);
  byId("no-false-alarms").hidden = series.specificity[0] !== 1;
  byId("independence").hidden = view.dependence.controls > 0;
}
