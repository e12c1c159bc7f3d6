"""Confidence intervals: the table of methods, contrasts and verdicts.

No metric has an interval formula of its own. To *move* a piece of evidence is to put another value,
usually one of its limits, in place of its estimate. A metric's limits come from evaluating the
metric's one formula again after such moves.

Read the files in this order:

1. `metric_of_test.py`: what an interval is asked for. The code calls that the *question*.
2. `intervals.py`: answers a question, with a row of the table in `methods.py`.
3. `metric_limits.py`: the methods' calculations. They build on `ratios.py` for likelihood ratios,
   and on `proportions.py` and `mover.py` of `_evidence` for one proportion and any other formula.
"""
