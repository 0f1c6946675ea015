"""Changes that cure a finding. Each is tried on the recording before it is offered."""
