"""How far an answer can be trusted, and what is worth fetching."""
