# yaml-language-server: $schema=site.schema.json
# An imaginary Slurm cluster of today, with each kind of entry. Its locks are in locks/, and the
# files that its groups brought are in university/.
format: 1
name: University cluster
scheduler: slurm
login_nodes: ["login*"]
recipes: [university/recipes]

nodes:
  compute: {cpu: zen3, cores: 128, memory: 500G, glibc: "2.34", request: --partition=compute}
  a100:
    cpu: icelake
    cores: 64
    memory: 500G
    glibc: "2.34"
    gpu: {model: A100, arch: 80, count: 4, driver: 580}
    request: --partition=gpu

modules:
  # Our applications: as they are, with further packages, and in a release that we do not list.
  - spec: pytorch ~cuda
  - spec: pytorch +cuda
  - {spec: tensorflow@2.22.0 ~cuda, with: [pandas, ipykernel], default: true}
  - spec: tensorflow@2.17.0 ~cuda

  # An application of the site's own.
  - spec: marimo

  # What the groups asked for.
  - {name: groups/bio/2026.1, requirements: university/bio.txt}
  - {name: groups/geo/2026.1, conda: university/environment.yml}
  - {name: apps/binapps/ripgrep/14, conda: [ripgrep=14]}

  # These two wait until their files are there.
  - name: apps/binapps/blast/2.16
    image: university/blast.sif
    commands: [blastn, makeblastdb]
    optional: true
  - {name: apps/binapps/matlab/R2025a, prefix: /opt/matlab/R2025a, optional: true}
