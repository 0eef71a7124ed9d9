"""`python -m runably_cli` is the command too."""

from runably_cli import main

raise SystemExit(main())
