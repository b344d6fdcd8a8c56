"""Where pickles of the first release look for this class. Nothing else imports it."""


class Foreign:
    """The end of a pipeline, the inputs that stood for its first steps, and where its columns were."""
