"""`python -m baleen_milter`."""

from baleen_milter.cli import main

raise SystemExit(main())
