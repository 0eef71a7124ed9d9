site_name: Runably
site_description: An agent runtime that applications embed.

# This folder holds only the site's own files. pages.py brings in each page that `nav` names, by
# its path in the repository, and reference.py writes those under reference/.
docs_dir: theme
hooks: [reference.py, pages.py]
use_directory_urls: false

nav:
  - Home: README.md
  - Start: docs/start.md
  - Concepts: docs/concepts.md
  - How-to:
      - docs/how-to/models.md
      - docs/how-to/typed-output.md
      - docs/how-to/guard.md
      - docs/how-to/hand-off.md
      - docs/how-to/approve.md
      - docs/how-to/use-chat.md
      - docs/how-to/coding-job.md
      - docs/how-to/test.md
      - docs/how-to/replay.md
      - docs/how-to/postgres.md
      - docs/how-to/fleet.md
      - docs/how-to/adapter.md
      - docs/how-to/migrate.md
  - Reference:
      - Overview: docs/reference/index.md
      - Lists:
          - docs/reference/options.md
          - docs/reference/limits.md
          - docs/reference/events.md
          - docs/reference/errors.md
      - Building an agent:
          - docs/reference/tools.md
          - docs/reference/durability.md
          - docs/reference/sessions.md
          - docs/reference/customers.md
          - docs/reference/agents.md
          - docs/reference/subagents.md
          - docs/reference/workflows.md
          - docs/reference/compaction.md
          - docs/reference/caching.md
          - docs/reference/testing.md
          - docs/reference/replay.md
      - Models:
          - docs/reference/providers.md
          - docs/reference/provider-tools.md
          - docs/reference/provider-faults.md
          - docs/reference/credentials.md
          - docs/reference/clouds.md
      - Built-in tools:
          - docs/reference/file-tools.md
          - docs/reference/shell.md
          - docs/reference/fetch.md
          - docs/reference/undo.md
          - docs/reference/mcp.md
          - docs/reference/lsp.md
          - docs/reference/code-index.md
          - docs/reference/code-mode.md
      - In production:
          - docs/reference/safety.md
          - docs/reference/permissions.md
          - docs/reference/storage.md
          - docs/reference/postgres.md
          - docs/reference/fleet.md
          - docs/reference/stress-tests.md
          - docs/reference/traces.md
          - docs/reference/adapters.md
      - Hosts:
          - docs/reference/terminal.md
          - docs/reference/page.md
          - docs/reference/cli.md
          - docs/reference/editors.md
          - docs/reference/web.md
          - docs/reference/protocol.md
      - Clients:
          - Overview: docs/reference/clients.md
          - Node.js: packages/clients/node/README.md
          - Go: packages/clients/go/README.md
          - Java: packages/clients/java/README.md
          - .NET: packages/clients/dotnet/README.md
  - Measurements: docs/benchmarks.md
  - Contributing:
      - CONTRIBUTING.md
      - docs/architecture.md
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
