"""A row with holes is worked out in float32, so two ways to its answer agree only so far."""

ESTIMATED = 1e-4  # for the tests' small models: a tenth of what the manual promises
