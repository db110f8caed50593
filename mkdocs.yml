site_name: parsimo
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options:
              warnings: false
            heading_level: 3
            merge_init_into_class: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            filters: ["!^_"]
validation:
  anchors: warn
nav:
  - Start: index.md
  - Jobs:
      - Tell diagnoses apart: classify.md
      - Predict survival: survival.md
      - Find who benefits: subgroups.md
      - Link variants and traits: associate.md
      - Prove the best regression: regress.md
  - Using it:
      - Files: files.md
      - Evaluation and reports: evaluation.md
      - Penalised paths: paths.md
      - Scaling: scaling.md
      - Coming from other packages: coming-from.md
  - Reference:
      - Commands: commands.md
      - Python API: api.md
      - Performance: performance.md
      - The papers' tables: papers.md
      - Architecture: architecture.md
