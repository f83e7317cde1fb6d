# What `stackyard mirror` collects. Debian carries Google's archive unchanged.
format: 1
sources:
  - version: "3.21.12"
    sha256: 930c2c3b5ecc6c9c12615cf5ad93f1cd6e12d0aba862b572e076259970ac3a53
    debian: pool/main/p/protobuf/protobuf_3.21.12.orig.tar.gz
    url: https://github.com/protocolbuffers/protobuf/archive/v3.21.12.tar.gz
