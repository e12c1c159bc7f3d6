"""`pp.plot.flow`: the numbers in its boxes."""

import itertools

import pytest

import polars_prevalence as pp

PATHS = {
    "a-": "negative",
    "a+ b+": "positive",
    "a+ b- a+": "inconclusive",
    "a+ b- a-": "negative",
}
TESTS = {"a": pp.rates(0.9, 0.95), "b": pp.rates(0.8, 0.99)}
REPEATED = pp.algorithm(PATHS, TESTS, inconclusive="negative")


def boxes_of(chart):
    tables = chart.to_dict()["datasets"].values()
    (boxes,) = (table for table in tables if "people" in table[0])
    return {box["results"]: box for box in boxes}


def test_each_box_has_its_people_and_cases():
    chart = pp.plot.flow(REPEATED, 0.2)
    found = {path: (b["name"], b["people"], b["cases"]) for path, b in boxes_of(chart).items()}
    assert found == {
        "": ("a", "100,000 people", "20,000 cases"),
        "a-": ("Negative", "78,000 people", "2,000 cases"),
        "a+": ("b", "22,000 people", "18,000 cases"),
        "a+ b+": ("Positive", "14,440 people", "14,400 cases"),
        "a+ b-": ("a, again", "7,560 people", "3,600 cases"),
        "a+ b- a+": ("Inconclusive", "3,438 people", "3,240 cases"),
        "a+ b- a-": ("Negative", "4,122 people", "360 cases"),
    }
    assert chart.title.subtitle[-1] == "Negative: 82,122 people, with 2,360 cases."


def test_rounding_loses_nobody_and_hides_nobody():
    boxes = boxes_of(pp.plot.flow(REPEATED, 0.0015, per=1000))
    assert boxes[""]["people"] == "1,000 people"
    assert boxes["a+ b- a-"]["cases"] == "under 1 case"
    assert boxes_of(pp.plot.flow(REPEATED, 0))[""]["cases"] == "0 cases"


def test_no_boxes_overlap():
    majority = pp.algorithm("two of three", dict.fromkeys("ABC", TESTS["a"]))
    for one, other in itertools.combinations(boxes_of(pp.plot.flow(majority, 0.1)).values(), 2):
        beside = one["right"] < other["left"] or other["right"] < one["left"]
        assert beside or one["bottom"] < other["top"] or other["bottom"] < one["top"]


@pytest.mark.parametrize(
    ("algorithm", "prevalence", "message"),
    [
        (pp.serial(*TESTS.values()), 0.1, "the result of pp.algorithm"),
        (pp.algorithm("A", {"A": pp.rates()}), 0.1, "as numbers, not as columns"),
        (pp.algorithm("A", {"A": pp.counts(tp=0, fn=0, fp=1, tn=9)}), 0.1, "none missing"),
        (REPEATED, 5, "divide by 100"),
    ],
)
def test_a_mistake_names_its_remedy(algorithm, prevalence, message):
    with pytest.raises(pp.PrevalenceError, match=message):
        pp.plot.flow(algorithm, prevalence)


def test_a_control_character_in_a_name_is_drawn_as_a_space():
    """It would crash the program that saves the chart."""
    name = "rapid\x0btest"
    paths = {f"{name}+": "positive", f"{name}-": "negative"}
    text = pp.plot.flow(pp.algorithm(paths, {name: pp.rates(0.9, 0.9)}), 0.1).to_json()
    assert "rapid test" in text
    assert "\\u000b" not in text
