from recbole_repeat.cli import main

raise SystemExit(main())
