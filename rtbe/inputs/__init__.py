"""Users' rows and labels -> features and holes. Nothing else reads either."""
