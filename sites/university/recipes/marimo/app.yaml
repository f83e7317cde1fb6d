format: 1
summary: marimo, a notebook that is stored as a Python program
homepage: https://marimo.io
module: apps/gcc/marimo/{label}
imports: marimo
checks:
  - {name: version, run: marimo --version, expect: "{version}"}
flavours:
  cpu:
    requires: "marimo=={version}"
builds:
  - {version: "0.14.0", python: "3.12"}
