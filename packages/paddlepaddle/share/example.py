"""Trains a small ResNet for a few steps on made-up pictures. An XPU build uses its card."""

import numpy
import paddle
from paddle.vision.models import resnet18

paddle.set_device("xpu" if paddle.is_compiled_with_xpu() else "cpu")
paddle.seed(1)
random = numpy.random.RandomState(1)
pictures = paddle.to_tensor(random.rand(8, 3, 32, 32).astype("float32"))
labels = paddle.to_tensor(random.randint(0, 4, (8, 1)).astype("int64"))

model = resnet18(num_classes=4)
optimiser = paddle.optimizer.SGD(learning_rate=0.002, parameters=model.parameters())
losses = []
for _ in range(4):
    loss = paddle.nn.functional.cross_entropy(model(pictures), labels)
    loss.backward()
    optimiser.step()
    optimiser.clear_grad()
    losses.append(float(loss))

print("Paddle", paddle.__version__, "on", paddle.get_device())
print("Losses:", " ".join(format(loss, ".3f") for loss in losses))
print("The loss fell." if losses[-1] < losses[0] else "Training did not help.")
