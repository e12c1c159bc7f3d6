"""The search behind `best_algorithms`: exact branch and bound over the tests of a catalogue.

- `goal`: what is asked for, as keys by which algorithms are ranked.
- `rules`: the rules, gathered into those that are one rule in different orders.
- `candidates`: the table's tests as arrays, for each group and scenario.
- `formulas`: the figures of algorithms, and bounds on them, as terms.
- `figures`: those figures computed for particular algorithms, each in its cheapest order.
- `boxes`: the tests, halved again and again into boxes of similar ones.
- `branch_and_bound`: the search itself.
"""
