"""Plain data: modules, hardware and the manifest."""
