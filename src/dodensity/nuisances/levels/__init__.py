"""Summaries that stand in for the indicators of sites, periods and categories of many levels."""
