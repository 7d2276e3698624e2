from modgirt.cli import main

raise SystemExit(main())
