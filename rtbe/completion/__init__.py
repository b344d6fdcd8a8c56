"""The one method for rows with holes: a completer, a rule for each task, and the trial that measures both."""
