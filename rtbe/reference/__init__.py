"""One weighted picture of the population, and a module for each kind of evidence that adds to it."""
