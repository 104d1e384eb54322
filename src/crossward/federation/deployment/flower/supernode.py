"""The site's child process: Flower's SuperNode, unchanged."""

from flwr.supernode.cli import flower_supernode

if __name__ == "__main__":
    flower_supernode()
