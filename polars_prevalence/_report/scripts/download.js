// Rows of the ranking as a CSV file.

const BYTE_ORDER_MARK = "\ufeff"; // without it, Excel does not read UTF-8
// `_files/write/writing.py` has the same two rules.
const HARMLESS = /^ *([+\-/]+|[+-](\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)? ?%?) *$/;
const LIKE_A_FORMULA = /^(\s*[=+\-@]|[\t\r])/;

/** Write one cell. Text that a spreadsheet would run as a formula gets an apostrophe. */
function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  const inert = LIKE_A_FORMULA.test(value) && !HARMLESS.test(value) ? `'${value}` : value;
  return `"${inert.replaceAll('"', '""')}"`;
}

/** Return a measure's name in the file. */
function csvName(measure) {
  return measure === "missed" ? "missed_per_100000" : measure;
}

/** Return the file's header. A column of the source that has one of our names is marked. */
function csvHeader(classes) {
  const own = ["rank", "test", "prevalence", "judged_by", "target", "verdict", "reason"];
  for (const name of Object.keys(MEASURES).map(csvName)) {
    own.push(name, `${name}_lower`, `${name}_upper`);
  }
  for (const name of data.newSetting ? Object.keys(MEASURES).map(csvName) : []) {
    own.push(`${name}_prediction_lower`, `${name}_prediction_upper`);
  }
  if (data.isShrunk) own.push("shrunk");
  own.push(...classes.map((name) => `dependence_${name}`));
  const about = data.about.map(([name]) => (own.includes(name) ? `${name} (source)` : name));
  return [...own, ...about];
}

/** Return a row's values, in the order of the header. */
function csvValues(row, view, classes) {
  const predictionLimits = (measure) => row.newSetting?.[measure].slice(1) ?? [null, null];
  return [
    row.rank,
    row.name,
    view.prevalence,
    csvName(view.goal),
    targetOf(view),
    row.verdict === "none" ? "" : row.verdict,
    reasonForNoVerdict(row),
    ...Object.keys(MEASURES).flatMap((measure) => row[measure]),
    ...(data.newSetting ? Object.keys(MEASURES).flatMap(predictionLimits) : []),
    ...(data.isShrunk ? [true] : []),
    ...classes.map((name) => row.dependence?.[name]),
    ...aboutColumns.map((column) => column.texts[row.index]),
  ];
}

/** Give the reader these rows as a file, named for their scope. */
function downloadRows(rows, scope, view) {
  const classes = rows.some((row) => row.dependence) ? CLASSES : []; // only a series has one
  const table = [csvHeader(classes), ...rows.map((row) => csvValues(row, view, classes))];
  const lines = table.map((values) => `${values.map(csvCell).join(",")}\r\n`);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([BYTE_ORDER_MARK, ...lines], { type: "text/csv" }));
  link.download = scope === "matching" ? "tests.csv" : `${scope}.csv`;
  link.click();
}
