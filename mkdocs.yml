site_name: prosf_jax
theme: readthedocs
use_directory_urls: false  # So that the site can be read from a folder.
strict: true
exclude_docs: |
  *.py
  __pycache__
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/records.py]
            merge_init_into_class: true
            show_root_heading: true
            show_source: false
            show_bases: false
            separate_signature: true
            line_length: 80
            filters: ["!^_"]
            docstring_section_style: list
nav:
  - index.md
  - Tutorials:
      - tutorials/spreadsheet.md
      - tutorials/quarters.md
      - tutorials/own-loop.md
      - tutorials/prices.md
      - tutorials/performative.md
  - Guides:
      - guides/command-line.md
      - guides/tables.md
      - guides/audit.md
      - guides/models.md
      - guides/options.md
      - guides/deploying.md
      - guides/monitoring.md
      - guides/levers.md
      - guides/training.md
      - guides/behaviour.md
      - guides/graphs.md
      - guides/society.md
      - guides/diagnostics.md
      - guides/scale.md
      - guides/extending.md
      - guides/data.md
      - guides/experiments.md
  - Concepts:
      - concepts/agents.md
      - concepts/costs-and-rules.md
      - concepts/responses.md
      - concepts/exact.md
      - concepts/objectives.md
      - concepts/gradients.md
      - concepts/architecture.md
  - Evidence:
      - evidence/results.md
      - evidence/leaderboard.md
      - evidence/speed.md
      - evidence/reproduction.md
      - evidence/reproduction-society.md
      - evidence/papers.md
  - Reference:
      - reference/agents.md
      - reference/costs-and-rules.md
      - reference/models.md
      - reference/responses.md
      - reference/training.md
      - reference/evaluation.md
      - reference/audits.md
      - reference/behaviour.md
      - reference/graphs.md
      - reference/society.md
      - reference/data.md
      - reference/json.md
      - reference/methods.md
