"""Train by a recipe: `accelerate launch train.py recipes/NAME.yaml [--any_argument VALUE]`."""

from nextturn.apps.training import main

if __name__ == "__main__":
    main()
