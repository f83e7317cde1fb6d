# What `stackyard mirror` collects. The archive holds FlexFlow's Legion too.
format: 1
sources:
  - version: "24.9.1"
    sha256: 875278592ef7fd8b842ead27157b629475dd07e9174b2ee1aa379b5858e91784
    index: flexflow/flexflow-24.9.1.tar.gz
