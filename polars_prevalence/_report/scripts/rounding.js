// Numbers as text. Rounding must never hide a missed case or a doubt, nor contradict a verdict.

const NOT_KNOWN = "–";
const MOST_DECIMALS = 14;
const MOST_DECIMALS_OF_PEOPLE = 9;
const numberFormats = new Map(); // making a format takes far longer than using one

/** Write a number with thousands separators, and from `least` to `most` decimals. */
function numberText(number, least = 0, most = least) {
  const key = `${least} to ${most}`;
  if (!numberFormats.has(key)) {
    const digits = { minimumFractionDigits: least, maximumFractionDigits: most };
    numberFormats.set(key, new Intl.NumberFormat("en", digits));
  }
  return numberFormats.get(key).format(number);
}

const AS_TYPED = new Intl.NumberFormat("en", { maximumSignificantDigits: 12, useGrouping: false });

/** Write a number as a person would type it: with all its digits, and no separators. */
function typedText(number) {
  return AS_TYPED.format(number);
}

/** Write a share as a percentage with all its digits, such as "0.25%". */
function percentText(share) {
  return `${typedText(100 * share)}%`;
}

/**
 * Write one value of a measure, such as "ppv" or "missed".
 *
 * It gets the decimals that it needs not to look like 0 or 100%, and to stay on its own side of the
 * target. `extraDecimals` are added to the former.
 */
function valueText(value, measure, view, extraDecimals = 0) {
  if (value === null) return NOT_KNOWN;
  const isShare = measure !== "missed";
  const scale = isShare ? 100 : 1;
  const gapToEnd = scale * (isShare ? Math.min(value, 1 - value) : value);
  let decimals = 0;
  if (gapToEnd > 0) {
    const forTwoDigitsOfGap = 1 - Math.floor(Math.log10(gapToEnd));
    const wanted = Math.max(forTwoDigitsOfGap, isShare ? 1 : 0) + extraDecimals;
    decimals = Math.min(wanted, MOST_DECIMALS);
  }
  const rounded = () => Number((scale * value).toFixed(decimals));
  const crossesTarget = () => {
    const asRead = Number((rounded() / scale).toPrecision(15));
    return meetsTarget(asRead, view) !== meetsTarget(value, view);
  };
  while (measure === view.goal && decimals < MOST_DECIMALS && crossesTarget()) {
    decimals += 1;
  }
  const text = numberText(rounded(), Math.min(decimals, 1), decimals);
  return isShare ? `${text}%` : text;
}

/** Write a figure as [estimate, limits], with enough decimals to tell its limits apart. */
function figureTexts([estimate, lower, upper], measure, view) {
  let extraDecimals = 0;
  const text = (value) => valueText(value, measure, view, extraDecimals);
  if (lower === null) return [text(estimate), ""];
  while (areDistinct(lower, upper) && text(lower) === text(upper) && extraDecimals < 9) {
    extraDecimals += 1;
  }
  return [text(estimate), `${text(lower)} to ${text(upper)}`];
}

/** Say whether two limits differ by more than rounding error. */
function areDistinct(lower, upper) {
  return upper - lower > 1e-9 * upper;
}

/** Round figures to whole numbers whose estimates add up: the largest remainders go up. */
function roundedToTotal(figures, total) {
  const counts = figures.map(([estimate]) => Math.floor(estimate));
  const remainders = figures.map(([estimate], cell) => estimate - counts[cell]);
  const byRemainder = [...counts.keys()].sort((one, other) => remainders[other] - remainders[one]);
  const shortfall = total - counts.reduce((sum, count) => sum + count);
  for (const cell of byRemainder.slice(0, shortfall)) {
    counts[cell] += 1;
  }
  return figures.map(([, lower, upper], cell) => {
    const count = counts[cell];
    if (lower === null) return [count, null, null];
    // The estimate must not end up outside its limits.
    return [count, Math.min(Math.round(lower), count), Math.max(Math.round(upper), count)];
  });
}

/** Say whether a rounded figure shows nobody where there is someone, or limits with no width. */
function hidesSomething([estimate, lower, upper], [roundedEstimate, roundedLower, roundedUpper]) {
  if (estimate > 0 && roundedEstimate === 0) return true;
  return lower !== null && areDistinct(lower, upper) && roundedLower === roundedUpper;
}

/**
 * Write a test's four outcomes among some people, each as [estimate, limits]. They add up.
 *
 * They are whole people unless that would hide something. Then all four get decimals.
 */
function outcomeTexts(index, prevalence, people, source = data) {
  for (let decimals = 0; ; decimals += 1) {
    // Rounding to tenths is rounding to whole numbers among ten times as many people.
    const parts = 10 ** decimals;
    const exact = outcomesOf(index, prevalence, people * parts, source);
    if (exact.some(([estimate]) => estimate === null)) return exact.map(() => [NOT_KNOWN, ""]);
    const rounded = roundedToTotal(exact, people * parts);
    const hides = exact.some((figure, cell) => hidesSomething(figure, rounded[cell]));
    if (hides && decimals < MOST_DECIMALS_OF_PEOPLE) continue;

    const text = (count) => numberText(count / parts, decimals);
    return rounded.map(([estimate, lower, upper]) => {
      const limits = lower === null ? "" : `${text(lower)} to ${text(upper)}`;
      return [text(estimate), limits];
    });
  }
}
