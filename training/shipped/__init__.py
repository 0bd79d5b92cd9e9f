"""Aggregates of public data sets that ship with the product."""
