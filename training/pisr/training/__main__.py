"""`torchrun -m pisr.training` is pisr-train."""

from pisr.training.cli import main

raise SystemExit(main())
