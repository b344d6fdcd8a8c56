"""Run-time bias estimation, the method of Bendale and Boult."""
