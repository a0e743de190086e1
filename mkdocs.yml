site_name: metacl
site_description: Few-shot text classification and meta-learning
# Pages are plain files, so the built site also opens from a folder.
use_directory_urls: false
exclude_docs: /tools/
hooks: [docs/tools/hooks.py]
extra_css: [site.css]
watch: [README.md, CHANGELOG.md]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.indexes, navigation.sections]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: teal}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal}

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Tutorials:
      - tutorials/classifier.md
      - tutorials/meta-training.md
  - How to classify:
      - how-to/improve.md
      - how-to/harder-data.md
      - how-to/label.md
      - how-to/deploy.md
      - how-to/monitor.md
  - How to meta-train:
      - how-to/own-data.md
      - how-to/experiments.md
      - how-to/episodes.md
      - how-to/own-learner.md
      - how-to/learned-rates.md
  - Background:
      - method.md
      - results.md
      - architecture.md
      - changelog.md
  - Reference:
      - reference/README.md
      - reference/commands.md
      - reference/config.md
      - reference/python.md
      - reference/classifier.md
      - reference/encoders.md
      - reference/files.md
      - reference/outputs.md
      - reference/labelling.md
      - reference/serving.md
      - reference/meta-training.md
      - reference/learners.md
      - reference/rates.md
      - reference/papers.md
      - reference/formats.md
      - reference/platforms.md
