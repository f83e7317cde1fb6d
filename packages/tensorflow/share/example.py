"""Multiplies two matrices. Give a device, such as /gpu:0, to insist on it."""

from __future__ import print_function

import os
import sys

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import tensorflow as tf

device = sys.argv[1] if len(sys.argv) > 1 else None
has_sessions = hasattr(tf, "Session")
if device and not has_sessions:
    tf.config.set_soft_device_placement(False)

with tf.device(device):
    left = tf.constant([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
    right = tf.constant([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])
    product = tf.matmul(left, right)

values = tf.Session().run(product) if has_sessions else product.numpy()
print("TensorFlow", tf.__version__)
print("Cores:", os.environ.get("TF_NUM_INTRAOP_THREADS", "all, as this is not a job"))
print([[int(value) for value in row] for row in values])
