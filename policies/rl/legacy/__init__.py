"""Runs the `rl` networks that version 0.1.0 saved, so that they decide as they did."""
