"""``python -m relatrix`` is the ``relatrix`` command."""

from relatrix.cli import main

if __name__ == "__main__":
    main()
