"""Run-time bias estimation, the method of Bendale and Boult, and its baselines."""
