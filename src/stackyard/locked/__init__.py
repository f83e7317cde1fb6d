"""Installs from hash-pinned locks. The tool and the Spack recipes both run this code."""
