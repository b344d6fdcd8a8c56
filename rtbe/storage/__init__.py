"""The saved-model file and its older versions."""
