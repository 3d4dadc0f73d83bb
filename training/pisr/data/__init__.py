"""Sources of (low, high) training pairs. Nothing here imports PyTorch."""
