"""Where pickles of version 2 look for a model with several outputs. Nothing else imports it."""
