"""Where pickles of the first release look for these classes. Nothing else imports it."""

from .scorers.head import Link, Rule
from .scorers.machine import Machine

__all__ = ["Link", "Machine", "Rule"]
