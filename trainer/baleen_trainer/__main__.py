"""`python -m baleen_trainer` is the `baleen` command."""

from baleen_trainer.cli import main

raise SystemExit(main())
