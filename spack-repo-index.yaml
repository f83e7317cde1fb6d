repo_index:
  paths: [.]
