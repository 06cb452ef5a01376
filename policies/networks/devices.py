"""Where a network may run. Apart from `network`, so that checking a name does not load torch."""

DEVICES = ("auto", "cpu", "cuda", "mps")
