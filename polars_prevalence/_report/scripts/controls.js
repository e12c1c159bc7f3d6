// The controls: what they show, and how a typed number is taken or refused.

// The boxes in which a number is typed, by id. `read` gives null for text that it refuses.
// `changes` are what a value does to the view. `inWords` and `advice` explain a refusal.
const NUMBER_BOXES = {
  prevalence: {
    read: readPrevalence,
    value: (view) => view.prevalence,
    changes: (prevalence) => ({ prevalence }),
    scale: () => 100,
    inWords: (view) => `a prevalence of ${percentText(view.prevalence)}`,
    advice: () => "a percentage above 0 and below 100, or a share such as 1 in 500",
  },
  target: {
    read: (typed, view) => readTarget(typed, view.goal),
    value: targetOf,
    changes: (target, view) => ({ targets: { ...view.targets, [view.goal]: target } }),
    scale: (view) => GOALS[view.goal].scale,
    inWords: targetWords,
    advice: (view) => {
      const { scale, maximum } = GOALS[view.goal];
      return `a number above 0 and below ${numberText(scale * maximum)}`;
    },
  },
};
for (const name of CLASSES) {
  NUMBER_BOXES[`dependence-${name}`] = {
    read: readDependence,
    value: (view) => view.dependence[name],
    changes: (value, view) => ({ dependence: { ...view.dependence, [name]: value } }),
    scale: () => 100,
    inWords: dependenceWords,
    advice: () => "a percentage from 0 to 100",
  };
}

/** Return the text that a number box has for the value in force. */
function boxText(id, view) {
  const box = NUMBER_BOXES[id];
  const value = box.value(view);
  return value === null ? "" : typedText(box.scale(view) * value);
}

/** Set every control from the view, except the one with the id `inUse`, and clear any refusal. */
function showControls(view, inUse) {
  const values = {
    slider: Math.log10(view.prevalence),
    goal: view.goal,
    search: view.search,
    scope: view.scope,
  };
  for (const id of Object.keys(NUMBER_BOXES)) {
    values[id] = boxText(id, view);
  }
  for (const name of CLASSES) {
    values[`dependence-${name}-slider`] = 100 * view.dependence[name];
  }
  for (const [id, value] of Object.entries(values)) {
    if (id !== inUse) byId(id).value = value;
    byId(id).removeAttribute("aria-invalid");
  }
  for (const problem of document.querySelectorAll(".problem")) {
    problem.textContent = "";
  }
  const isMinimum = GOALS[view.goal].higherIsBetter;
  byId("target-label").textContent = isMinimum ? "Target: at least" : "Target: at most";
  byId("target-unit").textContent = isMinimum ? "%" : "per 100,000";
  byId("slider").setAttribute("aria-valuetext", percentText(view.prevalence));
  byId("scope").querySelector("[value=shortlist]").disabled = view.chosen.length === 0;
}

/** Say, beside a number box, that its text is not used, and which value is in force. */
function showRefusal(input, view) {
  const typed = input.value.trim();
  const refusal = typed ? `“${typed}” is not used. ` : "";
  const { advice, inWords } = NUMBER_BOXES[input.id];
  const problem = byId(input.getAttribute("aria-describedby"));
  input.setAttribute("aria-invalid", "true");
  problem.textContent =
    `${refusal}Type ${advice(view)}. The results are still for ${inWords(view)}.`;
}

/** Return how far down the window the controls reach if they are stuck to its top, or else 0. */
function stuckControlsHeight() {
  const { top, bottom } = byId("controls").getBoundingClientRect();
  return Math.abs(top) < 1 && scrollY > 0 ? bottom : 0;
}

/** Redraw the page so that the section in the middle of the window stays where it is. */
function keepingPlace(redraw) {
  const sections = [...document.querySelectorAll("main > section")];
  const isScrolled = stuckControlsHeight() > 0;
  const reachesMiddle = (section) => section.getBoundingClientRect().bottom > innerHeight / 2;
  const anchor = isScrolled ? sections.find(reachesMiddle) : undefined;
  const topBefore = anchor?.getBoundingClientRect().top;
  redraw();
  if (anchor && !anchor.hidden) scrollBy(0, anchor.getBoundingClientRect().top - topBefore);
}

/** Bring the top of the ranking into view, just under the search box. */
function revealRanking() {
  if (getComputedStyle(byId("controls")).position !== "sticky") {
    byId("search").parentElement.scrollIntoView(); // a phone's keyboard leaves little room
    return;
  }
  const hiddenAbove = stuckControlsHeight() - byId("ranking").getBoundingClientRect().top;
  if (hiddenAbove > 0) scrollBy(0, -hiddenAbove);
}
