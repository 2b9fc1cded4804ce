"""The main job in a checkout: ``python train.py experiment=sz_fusion``."""

import sys

from planum.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
