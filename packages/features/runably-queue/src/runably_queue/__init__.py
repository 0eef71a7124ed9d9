"""Messages that reach a Runably agent while it works."""
