"""Starts the command line, as quickly as its libraries allow."""

import gc
import os


def main() -> None:
    # Otherwise pydantic reads the metadata of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # Imports and manifests make many objects that all stay, so collecting them often is wasted.
    gc.set_threshold(200_000)
    from stackyard.cli import main as cli

    try:
        cli.main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
