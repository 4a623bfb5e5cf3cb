"""The cross-fitted doubly robust estimator: folds, grid, score and group sums."""
