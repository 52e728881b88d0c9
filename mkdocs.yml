site_name: eigentilt
site_description: Adversarial robustness through principal components
site_dir: build/site
use_directory_urls: false # so that it can be read from a folder, without a server
hooks:
  - scripts/site_hooks.py
watch: [README.md, CHANGELOG.md, src]

theme:
  name: readthedocs
  highlightjs: false # it would come from another site
  navigation_depth: 3
extra_css: [site.css]

validation:
  anchors: warn
  unrecognized_links: warn

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [scripts/site_hooks.py:FunctionsFirst]
            docstring_style: numpy
            docstring_options:
              warn_missing_types: false
            docstring_section_style: list
            heading_level: 3
            show_root_toc_entry: false
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
            merge_init_into_class: true
            filters: ["!^_"]
