"""Trains a small network on made-up data, on one GPU.

flexflow_python example.py -ll:py 1 -ll:gpu 1 -ll:fsize 2048 -ll:zsize 2048
"""

import flexflow.core
import numpy
from flexflow.keras.layers import Activation, Dense
from flexflow.keras.models import Sequential
from flexflow.keras.optimizers import SGD

flexflow.core.init_flexflow_runtime()
points = numpy.random.default_rng(0).normal(size=(1024, 16)).astype("float32")
labels = (points[:, :1] > 0).astype("int32")

model = Sequential()
model.add(Dense(32, input_shape=(16,), activation="relu"))
model.add(Dense(2))
model.add(Activation("softmax"))
model.compile(
    optimizer=SGD(learning_rate=0.1), loss="sparse_categorical_crossentropy", metrics=["accuracy"]
)
model.fit(points, labels, epochs=2)
print("training finished")
