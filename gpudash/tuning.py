"""What the planners, the tuner and the reports must agree on."""

SHORTLIST = 8
"""How many of our variants the tuner times on a case, unless it is exhaustive."""
