"""Makes the weights of the suppressor's networks from simulated scenes. See README.md."""
