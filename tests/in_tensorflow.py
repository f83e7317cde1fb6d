"""Uses the parts of TensorFlow that need packages which it does not declare."""

import numpy
import tensorflow as tf

keras = tf.keras
model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
x = numpy.ones((8, 1))
model.fit(x, x, epochs=2, verbose=0, callbacks=[keras.callbacks.TensorBoard("logs")])
with tf.summary.create_file_writer("logs/own").as_default():
    tf.summary.scalar("answer", 42, step=0)
keras.utils.plot_model(model, "model.png")
print(keras.utils.load_img("model.png", target_size=(4, 4)).size)
