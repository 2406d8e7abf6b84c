"""Databend's HTTP API in front of its embedded engine, which has none. Runs in the engine's own Python."""
