"""Foreign model formats -> Source."""
