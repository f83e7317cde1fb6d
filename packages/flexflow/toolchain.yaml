# What `stackyard toolchain flexflow` installs, and how Spack is told about it.
format: 1
glibc: "2.28"
parts:
  cuda:
    # CUDA 13 does not compile Realm.
    conda:
      - cuda-version=12.6
      - cuda-nvcc-tools=12.6.85
      - cuda-nvcc-impl
      - cuda-cudart-dev
      - cuda-cudart-static
      - cuda-driver-dev
      - cuda-nvml-dev
      - cuda-cuobjdump
      - libcublas-dev
      - libcurand-dev
      - cudnn=9.10.2.21
      - nccl=2.26.5.1
    # Three prefixes in NVIDIA's own layout. Apart, this NCCL cannot shadow one built from source.
    expose:
      cuda: [bin, nvvm, targets, targets/*/include]
      cuda/lib64: [targets/*/lib/*]
      cudnn/include: [include/cudnn*]
      cudnn/lib: [lib/libcudnn*]
      nccl/include: [include/nccl*]
      nccl/lib: [lib/libnccl*]
    externals:
      - {spec: "cuda@{cuda-nvcc-tools}", folder: cuda}
      - {spec: "cudnn@{libcudnn}-12", folder: cudnn}
      - {spec: "nccl@{nccl} +cuda cuda_arch=60,61,70,75,80,86,89,90", folder: nccl}
  python:
    python: "3.11"
    wheels: [cffi, keras-preprocessing, numpy<2, pillow, pip, requests, setuptools<81, six, wheel]
    externals:
      - {spec: "python@{python} +shared"}
      - {spec: "py-cffi@{cffi} ^python@{python}"}
      - {spec: "py-keras-preprocessing@{keras-preprocessing} ^python@{python}"}
      - {spec: "py-numpy@{numpy} ^python@{python}"}
      - {spec: "py-pillow@{pillow} ^python@{python}"}
      - {spec: "py-pip@{pip} ^python@{python}"}
      - {spec: "py-requests@{requests} ^python@{python}"}
      - {spec: "py-setuptools@{setuptools} ^python@{python}"}
      - {spec: "py-wheel@{wheel} ^python@{python}"}
