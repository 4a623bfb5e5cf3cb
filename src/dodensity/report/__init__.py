"""A study's results as text and files. Nothing here computes a statistic."""
