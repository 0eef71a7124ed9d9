"""The HTTP transport that Runably's providers share."""
