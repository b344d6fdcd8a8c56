"""What a monitor is made of: its counts, the alerts that follow from them, its file and its display."""
