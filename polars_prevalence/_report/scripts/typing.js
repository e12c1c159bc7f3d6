// Numbers as people type them. Each function returns null for what it cannot read.

const DECIMAL = /^(\d+\.?\d*|\.\d+)$/;
const WITH_THOUSANDS = /^[1-9]\d{0,2}(,\d{3})+$/;
const MAYBE_WITH_THOUSANDS = /^[1-9]\d{0,2}\.\d{3}$/; // "10.000" is ten, or ten thousand
const RATIO = /^(.+?)(?:\/|in|per|outof)(.+)$/; // once the spaces are gone

/** Read a number whose decimal mark is a point or a comma, times 10 to the power `exponent`. */
function readDecimal(text, exponent = 0) {
  const withPoint = text.replace(",", ".");
  // As text, the exponent adds no rounding error.
  return DECIMAL.test(withPoint) ? Number(`${withPoint}e${exponent}`) : null;
}

/** Read a number of people, in which commas may separate the thousands. */
function readPeople(text) {
  return readDecimal(WITH_THOUSANDS.test(text) ? text.replaceAll(",", "") : text);
}

/**
 * Read a value on the scale of one of `GOALS`. It may be out of range.
 *
 * "1 in 500", "1/1000", "5 per 100,000" and "2%" are shares on every scale. A bare number is in the
 * scale's own unit.
 */
function readValue(typed, { scale, maximum }) {
  const text = (typed ?? "").replace(/\s/g, "").toLowerCase();
  const ratio = text.match(RATIO);
  if (ratio) {
    const some = readPeople(ratio[1]);
    const among = readPeople(ratio[2]);
    if (some === null || !among || MAYBE_WITH_THOUSANDS.test(ratio[2])) return null;
    return Number(((maximum * some) / among).toPrecision(6));
  }
  const isPercentage = scale === 100 || text.endsWith("%");
  if (!isPercentage) return readPeople(text);
  return readDecimal(text.replace(/%$/, ""), Math.log10(maximum) - 2);
}

/** Read a target, which must lie strictly between 0 and its goal's maximum. */
function readTarget(typed, goal) {
  const value = readValue(typed, GOALS[goal]);
  return value > 0 && value < GOALS[goal].maximum ? value : null;
}

/** Read a prevalence, which has the unit and the range of a target for PPV. */
function readPrevalence(typed) {
  return readTarget(typed, "ppv");
}

/** Read a dependence, in percent. Both 0 and 100 are allowed. */
function readDependence(typed) {
  const value = readValue(typed, GOALS.ppv);
  return value !== null && value <= 1 ? value : null;
}

/** Say whether more keys could make this a valid number, as with "0.0" or "1 in". */
function isUnfinished(typed) {
  return /^[\s0.,]*$|[/,]\s*$|\d\s*[a-z][a-z\s]*$|[/a-z]\s*1$/i.test(typed);
}
