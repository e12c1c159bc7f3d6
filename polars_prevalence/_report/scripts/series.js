// Two tests of the shortlist in series: a result is positive only if both are.
// A browser test checks that these figures equal `pp.serial`'s.

/**
 * Return the chance that two tests are both positive, among people for whom each has this chance.
 *
 * With independence it is the product. With full dependence it is the smaller chance. The
 * dependence, from 0 to 1, moves it from the one to the other.
 */
function chanceOfBoth(first, second, dependence) {
  return (1 - dependence) * first * second + dependence * Math.min(first, second);
}

/** Return a test's two rates: at `position` 0 their estimates, and at 1 their lower limits. */
function ratesOf(index, position) {
  return {
    sensitivity: data.sensitivity[index][position],
    specificity: data.specificity[index][position],
  };
}

/** Return the rates of two tests in series. One is null if either test's is. */
function ratesInSeries(first, second, dependence) {
  const rates = { sensitivity: null, specificity: null };
  if (first.sensitivity !== null && second.sensitivity !== null) {
    rates.sensitivity = chanceOfBoth(first.sensitivity, second.sensitivity, dependence);
  }
  if (first.specificity !== null && second.specificity !== null) {
    rates.specificity = 1 - chanceOfBoth(1 - first.specificity, 1 - second.specificity, dependence);
  }
  return rates;
}

/** Return the value of each of `MEASURES` for a pair of rates. One that is undefined is null. */
function measuresOf({ sensitivity, specificity }, prevalence) {
  const [missed] = missedOf([sensitivity, null, null], prevalence, PEOPLE);
  const measures = { ppv: null, npv: null, missed, sensitivity, specificity };
  if (sensitivity === null || specificity === null) return measures;
  const ppv = chanceOfCondition(sensitivity / (1 - specificity), prevalence);
  const npv = chanceOfNoCondition((1 - sensitivity) / specificity, prevalence);
  measures.ppv = Number.isNaN(ppv) ? null : ppv;
  measures.npv = Number.isNaN(npv) ? null : npv;
  return measures;
}

/** Offer the shortlist in one of the two menus, and select a test. */
function showSeriesMenu(menu, selected, view) {
  const offered = [...menu.options].map((option) => Number(option.value));
  if (offered.join() !== view.chosen.join()) {
    menu.replaceChildren();
    for (const index of view.chosen) {
      add(menu, "option", familiarName(index), { value: index });
    }
  }
  menu.value = selected;
}

/** Draw the section on two tests in series. It needs a shortlist of at least two. */
function showSeries(view) {
  byId("series").hidden = view.chosen.length < 2;
  if (view.chosen.length < 2) return;
  const [first, second] = view.series;
  showSeriesMenu(byId("first"), first, view);
  showSeriesMenu(byId("second"), second, view);

  const estimates = ratesInSeries(ratesOf(first, 0), ratesOf(second, 0), view.dependence);
  const atLowerLimits = ratesInSeries(ratesOf(first, 1), ratesOf(second, 1), view.dependence);
  const columns = [ratesOf(first, 0), estimates, atLowerLimits];
  const measuresOfColumns = columns.map((rates) => measuresOf(rates, view.prevalence));

  const table = byId("series-figures");
  table.caption.textContent =
    `${familiarName(first)}, confirmed by ${familiarName(second)}, at a prevalence of ` +
    `${percentText(view.prevalence)} and a dependence of ${percentText(view.dependence)}`;
  table.tBodies[0].replaceChildren();
  for (const [measure, heading] of Object.entries(MEASURES)) {
    const line = addHeadedLine(table.tBodies[0], heading);
    for (const measures of measuresOfColumns) {
      const value = measures[measure];
      const attributes = { class: measure, "data-value": value ?? "" };
      add(line, "td", valueText(value, measure, view), attributes);
    }
  }
  const showsNoFalseAlarms = estimates.specificity === 1;
  byId("no-false-alarms").hidden = !showsNoFalseAlarms;
  byId("independence").hidden = view.dependence > 0 || showsNoFalseAlarms;
}
