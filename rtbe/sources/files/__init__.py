"""Other programs' model files -> Source. formats.py tells them apart, and each has a module of its own."""
