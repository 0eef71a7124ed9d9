site_name: Runably
site_description: An agent runtime that applications embed.

# This folder holds only the site's own files. pages.py brings in each page that `nav` names, by
# its path in the repository, and reference.py writes those under reference/.
docs_dir: theme
hooks: [reference.py, pages.py]
use_directory_urls: false

nav:
  - Home: README.md
  - Guide:
      - Getting started: docs/start.md
      - docs/concepts.md
      - Building an agent:
          - docs/tools.md
          - docs/durability.md
          - docs/sessions.md
          - docs/customers.md
          - docs/agents.md
          - docs/subagents.md
          - docs/workflows.md
          - docs/compaction.md
          - docs/caching.md
          - docs/testing.md
          - docs/replay.md
      - Models:
          - docs/providers.md
          - docs/provider-tools.md
          - docs/provider-faults.md
          - docs/credentials.md
          - docs/clouds.md
      - Built-in tools:
          - docs/file-tools.md
          - docs/shell.md
          - docs/fetch.md
          - docs/undo.md
          - docs/mcp.md
          - docs/lsp.md
          - docs/code-index.md
          - docs/code-mode.md
      - In production:
          - docs/safety.md
          - docs/permissions.md
          - docs/storage.md
          - docs/postgres.md
          - docs/fleet.md
          - docs/traces.md
  - Hosts:
      - docs/terminal.md
      - docs/page.md
      - docs/cli.md
      - docs/editors.md
      - docs/web.md
      - docs/protocol.md
      - Clients:
          - Overview: docs/clients.md
          - Node.js: packages/clients/node/README.md
          - Go: packages/clients/go/README.md
          - Java: packages/clients/java/README.md
          - .NET: packages/clients/dotnet/README.md
  - Inside:
      - docs/architecture.md
      - docs/adapters.md
      - docs/benchmarks.md
      - CONTRIBUTING.md
      - CHANGELOG.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # Fonts would come from another host.
  logo: logo.svg
  favicon: logo.svg
  features: [navigation.tabs, navigation.sections, navigation.footer, content.code.copy, toc.follow]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: black, accent: indigo }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: black, accent: indigo }
extra_css: [manual.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      # GitHub's anchors, so that one link serves both.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

plugins:
  - search:
      # So that a name is found inside a call, such as `with_storage(write_delay=0)`.
      separator: '[\s\-,:=.()\[\]"/]+'
  - mkdocstrings:
      handlers:
        python:
          paths: [../../packages/*/*/src]
          options:
            # `tool` describes the keys of its `**options`, which are not in its signature.
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
            docstring_section_style: list
            filters: ["!^_", "^__init__$"]
            inherited_members: true
            line_length: 88
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            show_symbol_type_heading: true
            signature_crossrefs: true
