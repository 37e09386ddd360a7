site_name: srdata
site_dir: build/site
strict: true
hooks: [docs/site.py]
exclude_docs: |
  *.py
  !/examples/*.py
  __pycache__/
theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from elsewhere
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - srdata: index.md
  - Guides:
      - photographs.md
      - video.md
      - cameras.md
      - science.md
      - trainers.md
      - tensorflow.md
  - Reference:
      - pipelines.md
      - recipes.md
      - sources.md
      - loaders.md
      - generate.md
      - quality.md
      - resize.md
      - limits.md
      - formats.md
      - api.md
      - commands.md
      - gallery.md
      - benchmarks.md
      - gpu-benchmarks.md
  - The project:
      - CHANGELOG.md
      - architecture.md
      - CONTRIBUTING.md
