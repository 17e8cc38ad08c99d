"""``python -m kgtool``, which is also how ``torchrun`` starts it."""

from kgtool.cli import main

if __name__ == "__main__":
    main(prog_name="kgtool")
