"""The default strategy: complete a row from what the reference rows show."""
