"""The op graph, the students, int8 and checkpoints. Importing this loads no PyTorch."""
