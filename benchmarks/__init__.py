"""Long studies of accuracy, coverage and speed. Run each as `python -m benchmarks.NAME`."""
