"""Boosters and forests: each library's model -> Forest -> Trees, and rows that match its nodes' counts."""
