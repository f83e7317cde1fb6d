# yaml-language-server: $schema=site.schema.json
# The TensorFlow catalogue of the University of Manchester's Computational Shared Facility.
# Node names, flags and the GPU are those of the CSF's TensorFlow page. The page gives no host
# names, and no core counts other than the limit of 24, so adjust those to your machine.
format: 1
name: Computational Shared Facility
scheduler: sge
login_nodes: ["login*"]
on_login_node: warn

jobs:
  parallel_environment: smp.pe
  interactive: qrsh -l inter
  # Here the K20 nodes' own flag brings the GPU.
  gpu_request: ""

nodes:
  westmere:    {cpu: westmere,    cores: 12, request: "-l westmere"}
  sandybridge: {cpu: sandybridge, cores: 12, request: "-l sandybridge"}
  ivybridge:   {cpu: ivybridge,   cores: 16, request: "-l ivybridge"}
  haswell:     {cpu: haswell,     cores: 24, request: "-l haswell"}
  broadwell:   {cpu: broadwell,   cores: 24, request: "-l broadwell"}
  k20:
    cpu: sandybridge
    cores: 12
    gpu: {model: Tesla K20, arch: 35}
    request: "-l nvidia_k20"

modules:
  - name: compilers/gcc/system
    prefix: /usr
    summary: This machine's own GCC
    env: {GCCDIR: "{prefix}"}
    check: gcc --version

  # No registry has CUDA 9. Until these folders exist, the three builds that link to them wait.
  - {name: libs/cuda/9.0.176, prefix: /opt/nvidia/cuda-9.0.176, provides: cuda@9.0.176, optional: true}
  - {name: libs/cudnn/7.3.0, prefix: /opt/nvidia/cudnn-7.3.0, provides: cudnn@7.3.0, optional: true}
  - {name: libs/cudnn/7.0.3, prefix: /opt/nvidia/cudnn-7.0.3, provides: cudnn@7.0.3, optional: true}

  - {spec: tensorflow@2.22.0 ~cuda python=3.12, loads: &gcc [compilers/gcc/system], default: true}
  - {spec: tensorflow@2.22.0 +cuda python=3.12, loads: *gcc}

  - {spec: tensorflow@1.11.0 +cuda python=3.6, loads: *gcc}
  - {spec: tensorflow@1.10.1 +cuda python=3.6, loads: *gcc}
  - {spec: tensorflow@1.8.0 +cuda python=3.5, loads: *gcc}

  # On a glibc as old as the CSF's, add libraries for TensorFlow's process alone:
  #   preload: [/usr/lib64/librt.so, /opt/fixes/mylibc.so]
  - {spec: tensorflow@1.11.0 ~cuda python=3.6, loads: *gcc}
  - {spec: tensorflow@1.10.1 ~cuda python=3.6, loads: *gcc}
  - {spec: tensorflow@1.8.0 ~cuda python=3.5, loads: *gcc}
  - {spec: tensorflow@1.2.1 ~cuda python=3.5, loads: *gcc}
  - {spec: tensorflow@1.2.1 ~cuda python=2.7, loads: *gcc}
  - {spec: tensorflow@1.0.0 ~cuda python=3.5, loads: *gcc}
  - {spec: tensorflow@1.0.0 ~cuda python=2.7, loads: *gcc}
  - {spec: tensorflow@0.12.1 ~cuda python=3.5, loads: *gcc}

  # No registry has these six. `stackyard plan` names the file that each waits for. Add it as
  #   wheel: {file: wheels/NAME.whl, sha256: WHAT-SHA256SUM-PRINTS}
  - {spec: tensorflow@0.11.0 ~cuda python=3.5, loads: *gcc}
  - {spec: tensorflow@0.10.0 ~cuda python=3.4, loads: *gcc}
  - {spec: tensorflow@0.9.0rc0 ~cuda python=3.4, loads: *gcc}
  - {spec: tensorflow@0.9.0rc0 ~cuda python=2.7, loads: *gcc}
  - {spec: tensorflow@0.8.0 ~cuda python=3.4, loads: *gcc}
  - {spec: tensorflow@0.8.0 ~cuda python=2.7, loads: *gcc}
