"""Ways to answer a row with holes. _strategy.pxd is what each must do."""
