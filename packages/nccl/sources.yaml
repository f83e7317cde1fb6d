# What `stackyard mirror` collects. Debian carries NVIDIA's archive unchanged.
format: 1
sources:
  - version: "2.29.7-1"
    sha256: e67239212c395bfdb398a7519491840d06fdf6b599c299f97c7ed0109777bba1
    debian: pool/contrib/n/nvidia-nccl/nvidia-nccl_2.29.7-1.orig.tar.gz
    url: https://github.com/NVIDIA/nccl/archive/v2.29.7-1.tar.gz
