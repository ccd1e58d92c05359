"""What the methods share: nonlinearities, source models and update rules."""
