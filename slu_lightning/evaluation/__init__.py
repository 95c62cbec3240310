"""Scores, and the statistics of their differences."""
