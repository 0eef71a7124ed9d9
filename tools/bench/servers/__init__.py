"""Mock model servers on loopback. Each runs in a process of its own."""
