"""Metrics of scores that need no threshold: the AUC, the average precision and the losses."""
