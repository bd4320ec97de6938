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
nav:
  - Start: index.md
  - Tasks:
      - Which feature: choosing.md
      - Detectors: detector.md
      - Classifiers: classifier.md
      - Search: search.md
      - Video: video.md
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
      - Textbook experiments: examples.md
  - Look-up:
      - Reference: reference.md
      - Images: images.md
      - Annotations: annotations.md
      - Formats and limits: formats.md
      - Benchmarks: benchmarks.md
      - Architecture: architecture.md
