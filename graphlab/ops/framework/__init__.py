"""How an op is defined, applied and run. The other folders hold the ops themselves."""
