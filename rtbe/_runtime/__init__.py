"""What knows no model: the mask cache, sorting, instruction sets, vector loops and plumbing."""
