"""Complete features -> scores, and the head that turns scores into labels and probabilities."""
