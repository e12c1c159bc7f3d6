"""The formulas and their registry."""
