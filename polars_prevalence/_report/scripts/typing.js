// Numbers as people type them. Each function returns null for what it cannot read.

const DECIMAL = /^((0|[1-9]\d*)(\.\d*)?|\.\d+)$/; // "07" may have lost its point
const WHOLE = /^[1-9](\d*|\d{0,2}([,\s]\d{3})+)$/;
const RATIO = /^(.+?)\s*(?:\/|in|per|out\s*of)\s*(.+)$/;

/** Read a number whose decimal mark is a point or a comma, times 10 to the power `exponent`. */
function readDecimal(text, exponent = 0) {
  const withPoint = text.replace(",", ".");
  // As text, the exponent adds no rounding error.
  return DECIMAL.test(withPoint) ? Number(`${withPoint}e${exponent}`) : null;
}

/** Read a whole number above 0, in which commas or spaces may separate the thousands. */
function readWhole(text) {
  return WHOLE.test(text) ? Number(text.replace(/\D/g, "")) : null;
}

/** Read a number of people, which may have thousands or decimals. */
function readPeople(text) {
  return readWhole(text) ?? readDecimal(text);
}

/**
 * Read a value on the scale of one of `GOALS`. It may be out of range.
 *
 * "1 in 500", "1/1000", "5 per 100,000" and "2%" are shares on every scale. A bare number is in the
 * scale's own unit.
 */
function readValue(typed, { scale, maximum }) {
  const text = typed.trim().toLowerCase();
  const ratio = text.match(RATIO);
  if (ratio) {
    const some = readPeople(ratio[1]);
    const among = readWhole(ratio[2]); // "1,25" and "1.250" could each mean two things
    if (some === null || among === null) return null;
    return Number(((maximum * some) / among).toPrecision(6));
  }
  const isPercentage = scale === 100 || text.endsWith("%");
  if (!isPercentage) return readPeople(text);
  return readDecimal(text.replace(/\s*%$/, ""), Math.log10(maximum) - 2);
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
