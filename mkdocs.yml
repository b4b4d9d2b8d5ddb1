site_name: gpureduce
# Pages then open from the disk, with no server.
use_directory_urls: false
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, toc.follow, toc.integrate]

hooks: [scripts/mkdocs_layout.py]
watch: [README.md, CHANGELOG.md, gpureduce]

markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - offline
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_section_style: list
            docstring_style: google
            docstring_options: { returns_multiple_items: false, returns_named_value: false }
            extensions: [scripts/griffe_classes.py]
            filters: ["!^_"]
            members_order: [__all__, source]
            merge_init_into_class: true
            separate_signature: true
            show_attribute_values: false
            show_attribute_values: false
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false

nav:
  - Overview: README.md
  - docs/getting-started.md
  - docs/recipes.md
  - The four choices:
      - docs/sources.md
      - docs/groups.md
      - docs/computations.md
      - docs/results.md
  - Building on them:
      - docs/reducers.md
      - docs/python-kernels.md
      - docs/wesl.md
      - docs/plans.md
  - Scenes, clusters and files:
      - docs/pygfx.md
      - docs/dask.md
      - docs/command-line.md
  - Reference:
      - docs/api.md
      - docs/performance.md
      - docs/limits.md
      - CHANGELOG.md
  - Inside:
      - docs/architecture.md
      - docs/development.md
