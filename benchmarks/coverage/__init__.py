"""How often the confidence intervals hold the true value, by simulation or enumeration.

`published.py` lists the manual's tables, and `counting.py` has what all designs share. Each other
module simulates one subject.
"""
