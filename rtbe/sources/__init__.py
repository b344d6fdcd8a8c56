"""Foreign model formats -> Machine."""
