"""Compiles the gradient of a sum of squares, and takes it at (1, 2, 3)."""

import jax

gradient = jax.jit(jax.grad(lambda x: (x**2).sum()))
print("JAX", jax.__version__)
print(gradient(jax.numpy.array([1.0, 2.0, 3.0])).tolist())
