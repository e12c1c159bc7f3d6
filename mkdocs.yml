site_name: polars_prevalence
site_description: What a test or classifier is worth at the prevalence where it will be used.
strict: true
# The README is the home page, so the site is built from the top of the repository.
docs_dir: .
site_dir: build/site
exclude_docs: |
  *
  !/README.md
  !/CHANGELOG.md
  !/data/README.md
  !/benchmarks/README.md
  !/benchmarks/coverage/README.md
  !/docs/*.md
  !/docs/figures/*
  !/assets/**

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, search.highlight, content.code.copy]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - same-dir
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: { warn_missing_types: false }
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            show_overloads: false
            separate_signature: true
            line_length: 88
            filters: ["!^_"]

nav:
  - README.md
  - docs/thresholds.md
  - docs/concepts.md
  - Guides:
      - docs/guide-tests.md
      - docs/guide-classifiers.md
      - docs/guide-assay.md
      - docs/guide-reviews.md
  - Reference:
      - docs/files.md
      - docs/report.md
      - docs/metrics.md
      - docs/functions.md
      - docs/methods.md
      - docs/speed.md
      - data/README.md
  - The project:
      - docs/contributing.md
      - benchmarks/README.md
      - benchmarks/coverage/README.md
      - CHANGELOG.md
