"""Sessions and conversations for Runably: send, resume, interrupt and watch."""
