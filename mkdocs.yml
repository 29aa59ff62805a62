site_name: mammoqc
site_description: Automatic technical quality control of screening mammograms, beside a PACS
site_dir: build/site
use_directory_urls: false # so that the site also opens from a disk
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
hooks: [scripts/docs/repository_links.py]
theme:
  name: readthedocs
  highlightjs: false # it comes from a server that a hospital's network may not reach
extra_css: [site.css]
markdown_extensions:
  - toc: { permalink: true }

nav:
  - index.md
  - Guides:
      - guides/radiographer.md
      - guides/programme-lead.md
      - guides/pacs-administrator.md
      - guides/ml-engineer.md
  - Images and results:
      - reference/scoring.md
      - reference/images.md
      - reference/positioning.md
      - reference/quality.md
      - reference/advice.md
      - reference/room.md
      - reference/review.md
      - reference/programme.md
  - Models and archives:
      - reference/audit.md
      - reference/detectors.md
      - reference/training.md
      - reference/learning.md
      - reference/evaluation.md
  - The service:
      - reference/service.md
      - reference/doctor.md
      - reference/settings.md
      - reference/api.md
      - reference/routes.md
      - reference/pacs.md
      - reference/webhooks.md
      - reference/backfill.md
      - reference/conformance.md
  - Running it:
      - reference/container.md
      - reference/kubernetes.md
      - reference/security.md
      - reference/operations.md
      - reference/monitoring.md
      - reference/runbook.md
  - Evidence:
      - evidence/detection.md
      - evidence/gross-faults.md
      - evidence/positioning.md
      - evidence/quality.md
      - evidence/reading.md
      - evidence/drift.md
      - evidence/speed.md
      - evidence/reliability.md
      - evidence/review.md
      - evidence/audit.md
      - evidence/paper.md
      - evidence/pitfalls.md
  - The project:
      - Overview: repository/README.md
      - glossary.md
      - reference/architecture.md
      - repository/CONTRIBUTING.md
      - repository/CHANGELOG.md
