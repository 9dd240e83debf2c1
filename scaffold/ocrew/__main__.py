from ocrew.cli import main

raise SystemExit(main())
