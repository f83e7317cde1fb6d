format: 1
summary: JAX, array computing with automatic differentiation and compilation
homepage: https://docs.jax.dev
module: apps/gcc/jax/{label}
overview: >-
  JAX differentiates and compiles Python functions that work on NumPy-like arrays. This module holds
  the official CPU wheels.
help: The module puts a Python on your PATH that can import jax. $JAX_DIR is where it is installed.
env:
  JAX_DIR: "{prefix}"
compute: true
imports: jax
# XLA sizes its pools by this.
thread_variables: NPROC
example: gradient
checks:
  - name: gradient
    run: python "$JAX_DIR/share/jax/example.py"
    expect: ["JAX {version}", "[2.0, 4.0, 6.0]"]
flavours:
  cpu:
    requires: "jax=={version}"
builds:
  - {version: "0.10.2", python: "3.12", needs: {cpu: avx, glibc: "2.27"}}
