"""Train students by privileged-information distillation. Importing this loads no PyTorch."""
