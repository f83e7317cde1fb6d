repo:
  namespace: stackyard
  # API v2 only accepts a repository under spack_repo/<namespace>/, and
  # `spack repo add .` has to work in a clone of any name.
  api: v1.0
