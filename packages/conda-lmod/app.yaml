format: 1
summary: The Lmod module tool, as built by conda-forge
homepage: https://lmod.readthedocs.io
module: tools/lmod/{version}
conda: ["lmod=={version}"]
expose:
  .: [lmod/lmod]
checks:
  - run: "'{prefix}/lmod/libexec/lmod' --version"
    expect: "{version}"
builds:
  - {version: "8.7.25"}
