name: geo
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pyproj
  - pip
  - pip:
      - geojson
