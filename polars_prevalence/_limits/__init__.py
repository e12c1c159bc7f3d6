"""Confidence intervals: the kinds of evidence, the table of methods, and verdicts.

`evidence.py` says what is known of one rate, and `diagnostic_test.py` puts two rates and a
prevalence together as a test. `intervals.py` is the way in: it picks a row of the table in
`methods.py`, which computes the limits. docs/intervals.md describes each method.
"""
