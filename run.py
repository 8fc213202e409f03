"""Train a model and score it: python run.py --model=RNMSR --dataset=diginetica"""

import sys

from recbole_repeat.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
