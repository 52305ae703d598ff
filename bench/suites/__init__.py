"""One module for each suite: `prepare(settings)` caches its data and `run(settings, report)` measures."""
