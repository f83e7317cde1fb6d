"""`spack python in_spack_environment.py FOLDER [SPEC]`: an environment of what is installed."""

import sys

import spack.environment
import spack.store

environment = spack.environment.create_in_dir(sys.argv[1], with_view=False)
for spec in spack.store.STORE.db.query(*sys.argv[2:]):
    if not spec.external:
        environment.add(spec)
        environment._add_concrete_spec(spec, spec)
environment.write()
