"""Confidence intervals: the kinds of evidence, the table of methods, and verdicts.

No metric has an interval formula of its own. Each uncertain proportion, such as the sensitivity,
is a piece of *evidence* that knows its own confidence limits. To *move* a piece is to put another
value, usually one of those limits, in place of its estimate. A metric's limits come from
evaluating the metric's one formula again after such moves.

Read the files in this order:

1. `evidence.py`: what is known of one proportion.
2. `diagnostic_test.py`: two rates and a prevalence, put together as a test.
3. `metric_of_test.py`: what an interval is asked for. The code calls that the *question*.
4. `intervals.py`: answers a question, with a row of the table in `methods.py`.
5. `metric_limits.py`: the methods' calculations. They build on `proportions.py` for one
   proportion, `ratios.py` for likelihood ratios, and `mover.py` for any other formula.

Most other files add one kind of evidence, such as `audits.py`. docs/intervals.md describes each
method for users.
"""
