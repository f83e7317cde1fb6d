# yaml-language-server: $schema=site.schema.json
# What `stackyard deploy` publishes when it is given no site file.
format: 1
name: Stackyard sample
modules:
  - spec: tensorflow ~cuda
