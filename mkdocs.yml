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
  - Getting started:
      - srdata: index.md
      - alignment.md
      - pipelines.md
      - walkthrough.md
      - migrating.md
  - Guides:
      - sources.md
      - curate.md
      - batches.md
      - torch.md
      - tensorflow.md
      - albumentations.md
      - gpu.md
      - layers.md
      - recipes.md
      - pipeline-files.md
      - drawn-art.md
      - video.md
      - cameras.md
      - generate.md
      - check.md
      - metrics.md
      - evaluate.md
  - Reference:
      - api.md
      - commands.md
      - gallery.md
      - resize.md
      - resizers.md
      - images.md
      - limits.md
      - formats.md
      - benchmarks.md
      - gpu-benchmarks.md
      - CHANGELOG.md
      - architecture.md
      - CONTRIBUTING.md
