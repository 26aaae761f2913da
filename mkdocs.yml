site_name: evidens
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            show_root_heading: true
            show_source: false
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
nav:
  - index.md
  - Densities: [densities.md, bandwidths.md, multivariate.md, scale.md]
  - Inference: [sampling.md, evidence.md, models.md, networks.md]
  - In and out: [migrating.md, plots.md, command-line.md, saving.md]
  - Background: [methods.md, benchmarks.md, reference.md, contributing.md]
