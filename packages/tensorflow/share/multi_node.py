"""Trains one model on all of a job's tasks, each with data of its own."""

import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import tensorflow as tf

# This joins the tasks, and has to come before any other use of TensorFlow.
strategy = tf.distribute.MultiWorkerMirroredStrategy()
rank = strategy.cluster_resolver.task_id or 0
inputs = tf.random.stateless_normal((64, 2), seed=(rank, 0))
targets = inputs @ tf.constant([[2.0], [-3.0]])
with strategy.scope():
    weights = tf.Variable(tf.zeros((2, 1)), aggregation=tf.VariableAggregation.MEAN)


def step():
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((inputs @ weights - targets) ** 2)
    weights.assign_sub(0.1 * tape.gradient(loss, weights))


train = tf.function(lambda: strategy.run(step))
for _ in range(20):
    train()

everyones = strategy.gather(strategy.run(lambda: tf.transpose(weights)), axis=0).numpy()
print("Task", rank, "has the weights", weights.numpy().ravel().tolist())
if rank == 0:
    verdict = "agree" if (everyones == everyones[0]).all() else "differ"
    print("The weights of", len(everyones), "tasks", verdict)
