format: 1
summary: PaddlePaddle, a deep-learning framework for CPUs and Kunlun XPU cards
homepage: https://www.paddlepaddle.org.cn
module: apps/gcc/paddlepaddle/{label}
overview: >-
  PaddlePaddle trains and runs neural networks from Python. The CPU builds are the official wheels.
  Each of the other builds is for one generation of Kunlun XPU cards.
help: >-
  The module puts a Python on your PATH that can import paddle. It uses as many threads as your job
  has cores. An XPU build uses your job's cards, unless you set FLAGS_selected_xpus.
env:
  PADDLE_DIR: "{prefix}"
needs: {cpu: avx}
compute: true
imports: paddle
example: training a ResNet
checks:
  - name: run_check
    run: python -c 'import paddle; paddle.utils.run_check()'
    expect: PaddlePaddle is installed successfully
  - name: training a ResNet
    run: python "$PADDLE_DIR/share/paddlepaddle/example.py"
    expect: The loss fell
multi_node:
  run: python "$PADDLE_DIR/share/paddlepaddle/multi_node.py"
  expect: counted {tasks} tasks
  when: "@2.6:"

flavours:
  cpu:
    # Paddle imports setuptools without declaring it.
    requires: ["paddlepaddle=={version}", setuptools]
  k200:
    variant: xpu
    description: Run on Kunlun XPU cards
    values: {card: k200}
    requires: [astor, decorator==4.4.2, gast==0.3.3, numpy<1.20, pillow, protobuf<3.20, requests, setuptools, six, wheel]
    needs:
      card:
        <<: &xpu
          kind: xpu
          device: /dev/xpuctrl
          otherwise: K100 and K200 cards take Paddle 2.1, R200 and R300 take 2.6, and P800 takes 3.
        models: [K100, K200]
  r200:
    variant: xpu
    description: Run on Kunlun XPU cards
    values: {card: r200}
    requires: [astor, decorator, httpx, numpy<2, opt-einsum==3.3.0, pillow, protobuf>=3.20.2, setuptools]
    needs: {card: {<<: *xpu, models: [R200, R300]}}
  p800:
    variant: xpu
    description: Run on Kunlun XPU cards
    values: {card: p800}
    requires: [httpx, networkx, numpy, opt-einsum==3.3.0, pillow, protobuf>=3.20.2, safetensors, setuptools, typing-extensions]
    needs: {card: {<<: *xpu, models: P800}}

refusals:
  - {when: "@3: +xpu card=r200", because: "Paddle 3 has dropped R200 cards; use paddlepaddle@2.6"}
  - {when: "@:2.1 +xpu card=r200", because: "Paddle 2.1 predates R200 cards; use paddlepaddle@2.6"}
  - {when: "@2.6: +xpu card=k200", because: "K200 cards are too old for it; use paddlepaddle@2.1"}
  - {when: "@:2 +xpu card=p800", because: "Paddle 2 predates P800 cards; use paddlepaddle@3"}

builds:
  - {version: "3.3.1", python: "3.12"}
  # The last release with a wheel for aarch64.
  - {version: "3.2.2", python: "3.12", machines: aarch64}
  - {version: "2.6.2", python: "3.12", machines: &both [x86_64, aarch64]}

  # No registry has an XPU wheel. These locks hold what each wheel needs.
  - {version: "3.3.0", python: "3.10", flavour: p800, supplied: "paddlepaddle_xpu-3.3.0-cp310-cp310-linux_{machine}.whl"}
  - {version: "2.6.1", python: "3.10", flavour: r200, machines: *both, supplied: "paddlepaddle_xpu-2.6.1-cp310-cp310-linux_{machine}.whl"}
  - {version: "2.1.0", python: "3.7", flavour: k200, machines: *both, from_source: true, supplied: "paddlepaddle-2.1.0-cp37-cp37m-linux_{machine}.whl"}
  - {version: "2.1.0", python: "3.6", flavour: k200, from_source: true, supplied: "paddlepaddle-2.1.0-cp36-cp36m-linux_{machine}.whl"}
