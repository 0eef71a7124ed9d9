"""Runably's tool for reading web pages."""
