"""Questions asked of a recording: what went wrong, is a rule right, what changed."""
