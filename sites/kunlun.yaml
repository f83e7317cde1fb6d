# yaml-language-server: $schema=site.schema.json
# PaddlePaddle on the two kinds of machine that its Kunlun XPU guide describes, from one root.
format: 1
name: Kunlun cluster
scheduler: slurm
login_nodes: ["login*"]

nodes:
  intel:   # Xeon Gold 6148, CentOS 7
    cpu: skylake_avx512
    glibc: "2.17"
    request: --constraint=intel
    card: {kind: xpu, model: K200, count: 2}
  phytium:   # FT-2000+/64, Kylin V10
    cpu: aarch64
    cores: 64
    glibc: "2.28"
    request: --constraint=phytium
    card: {kind: xpu, model: K200, count: 2}

jobs:
  build_node_types: phytium

modules:
  - spec: paddlepaddle@2.6.2 ~xpu
  # Spack compiles this one, for hours: here for Intel, and in a job for Phytium, where it needs the
  # settings in docs/recipes.md. To install the vendor's wheel instead, add
  #   wheel: {file: wheels/NAME.whl, sha256: WHAT-SHA256SUM-PRINTS}
  - spec: paddlepaddle@2.1.0 +xpu card=k200 python=3.7
    default: true
