"""``python -m parsimo``."""

from parsimo.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
