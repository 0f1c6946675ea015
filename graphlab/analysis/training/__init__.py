"""Recording a step of real training, and watching a whole run."""
