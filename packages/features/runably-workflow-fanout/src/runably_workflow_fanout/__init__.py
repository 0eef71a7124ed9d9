"""The Runably workflow that runs one task over many inputs."""
