"""Experiments on people: a participant's skill, the comparison of conditions, and power planning."""
