site_name: handcraft
site_description: Classical image recognition on a CPU
strict: true
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
extra_css: [manual.css]
hooks: [tools/manual.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [tools/manual.py]
            heading_level: 3
            members: false
            inherited_members: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            show_labels: false
            show_overloads: false
            docstring_section_style: list
            docstring_options: {warn_unknown_params: false, warn_missing_types: false, returns_multiple_items: false}
markdown_extensions: [pymdownx.superfences]
nav:
  - Start: index.md
  - Tutorials:
      - Label and count: label.md
      - Parts and their angles: parts.md
      - One example: shape.md
      - Defects: anomaly.md
  - Tasks:
      - Which method: choosing.md
      - Detectors: detector.md
      - Classifiers: classifier.md
      - Search: search.md
      - Video and live sources: video.md
      - Huge folders and clusters: scale.md
      - Evaluation: evaluate.md
      - Explanations: explain.md
      - Deployment: deploy.md
      - Coming from other libraries: coming-from.md
  - Features:
      - Using features: features.md
      - Colour histograms: color.md
      - HOG: hog.md
      - LBP: lbp.md
      - Haar: haar.md
      - Local descriptors: local-descriptors.md
      - Encoders: encoders.md
      - Add a feature: extending.md
      - Textbook experiments: examples.md
  - Look-up:
      - Reference: reference.md
      - Images: images.md
      - Annotations: annotations.md
      - Formats and limits: formats.md
      - Benchmarks: benchmarks.md
      - The benchmarks' data: data.md
      - Architecture: architecture.md
