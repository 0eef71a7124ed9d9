"""The runably command."""
