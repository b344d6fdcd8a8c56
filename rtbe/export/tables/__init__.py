"""The constants that the C code reads, and the fields of its workspace, for each step of a row's way."""
