// The search. It is a list of *terms*, all of which must hold.
//
// A term has `words` to find; `excludes`, if it had a minus before it; `column`, if it was written
// like "lot: 7"; and `matches`, a function that says whether the test with an index has the words.

const BETWEEN_ITEMS = / *(?:[;|]|(?<!\d),|,(?!\d)| (?:and|[&+/]) ) */g; // "1,000" is one item

/** Return text in lower case and without accents, so that "muller" finds "Müller". */
function folded(text) {
  const withPlainSpaces = text.replace(/\s/g, " ");
  return withPlainSpaces.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
}

const foldedNames = data.names.map(folded);
const aboutColumns = data.about.map(([header, texts]) => ({
  header: headerWords(header),
  texts,
  foldedTexts: texts.map(folded),
}));
const wholeTexts = foldedNames.map((name, index) => {
  const details = aboutColumns.map((column) => column.foldedTexts[index]);
  return [name, ...details].join("\n");
});

/** Return the columns that a term may name, by their folded headers. */
function searchableColumns() {
  const names = { foldedTexts: foldedNames };
  const columns = new Map([
    ["test", names],
    ["name", names],
  ]);
  aboutColumns.forEach((column, position) => {
    const [sourceHeader] = data.about[position];
    columns.set(folded(sourceHeader), column);
    columns.set(folded(column.header), column);
  });
  return columns;
}

const columnOfHeader = searchableColumns();

/** Split a known header and its colon off the start of some text. Return [column, the rest]. */
function splitOffColumn(text) {
  for (const [header, column] of columnOfHeader) {
    if (text.startsWith(`${header}:`)) return [column, text.slice(header.length + 1).trimStart()];
  }
  return [null, text];
}

/** Put a line break before each item of a list, and a space after, so that both can be matched. */
function asItems(text) {
  return `\n${text.replace(BETWEEN_ITEMS, " \n")} `;
}

/**
 * Return a function that says whether a test has these words in a column.
 *
 * If some test has exactly these words as its value, then a value, or an item that it lists, must
 * start with those whole words. So "lot: 7" finds "6, 7", but neither 17 nor 70. Otherwise any part
 * of a value matches.
 */
function columnMatcher({ foldedTexts }, words) {
  if (!foldedTexts.includes(words)) return (index) => foldedTexts[index].includes(words);
  return (index) => asItems(foldedTexts[index]).includes(asItems(words));
}

/**
 * Return the words at the start of some text that are meant for a column.
 *
 * Words belong together for as long as some value has them together. So "panel: Panel 1" is one
 * term, as a row prints it, but "maker: Acme nasal" is two.
 */
function wordsForColumn(text, { foldedTexts }) {
  const [first, ...following] = text.split(" ");
  let words = first;
  for (const next of following) {
    const longer = `${words} ${next}`;
    if (!foldedTexts.some((value) => value.includes(longer))) break;
    words = longer;
  }
  return words;
}

/** Read the terms of a search. */
function searchTerms(search) {
  const terms = [];
  let rest = folded(search).replace(/[“”„«»]/g, '"').trim();
  while (rest) {
    const excludes = rest.startsWith("-");
    let [column, text] = splitOffColumn(excludes ? rest.slice(1) : rest);
    let [token, phrase] = text.match(/^"([^"]*)"?|^\S*/);
    if (column !== null && phrase === undefined) token = wordsForColumn(text, column);
    rest = text.slice(token.length).trimStart();
    let words = phrase ?? token.trimEnd();
    if (column === null) {
      [column, words] = splitOffColumn(words); // the header may be inside the quotes
    }
    if (!words) continue;
    const matchesAnywhere = (index) => wholeTexts[index].includes(words);
    const matches = column ? columnMatcher(column, words) : matchesAnywhere;
    terms.push({ words, excludes, column, matches });
  }
  return terms;
}

/** Say if a term seems to name a column that the page lacks. That is empty if none does. */
function searchProblem(terms) {
  const isLost = ({ column, words, matches }) =>
    column === null && /^[^:]+:/.test(words) && !data.names.some((_, index) => matches(index));
  const lost = terms.find(isLost);
  if (!lost) return "";
  const [header] = lost.words.split(":");
  const headers = ["test", ...aboutColumns.map((column) => column.header)];
  return `No column is called “${header}”. You can search: ${headers.join(", ")}.`;
}

/** Return the rows for which every term holds. */
function matchingRows(rows, terms) {
  return rows.filter((row) => terms.every((term) => term.matches(row.index) !== term.excludes));
}

/** Return the terms that find their words in one column of a test. */
function termsFoundIn(column, index, terms) {
  return terms.filter((term) => {
    const looksHere = term.column === null || term.column === column;
    return looksHere && !term.excludes && column.foldedTexts[index].includes(term.words);
  });
}

/** Append text to an element, with the first match of each term marked. */
function addMarkedText(parent, text, terms) {
  if (terms.length === 0) {
    parent.append(text);
    return;
  }
  const foldedText = folded(text);
  const spans = terms.map(({ words }) => {
    const start = foldedText.indexOf(words);
    return { start, end: start < 0 ? start : start + words.length };
  });
  // Folding can change the length of text, so count through both, a character at a time.
  let position = 0;
  let mark = null;
  for (const character of text) {
    if (spans.some(({ start, end }) => start <= position && position < end)) {
      mark ??= add(parent, "mark");
      mark.append(character);
    } else {
      mark = null;
      parent.append(character);
    }
    position += folded(character).length;
  }
  parent.normalize();
}
