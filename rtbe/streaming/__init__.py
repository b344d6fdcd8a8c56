"""Rows in time order: what the past says of a hole, and of a sensor that has gone bad."""
