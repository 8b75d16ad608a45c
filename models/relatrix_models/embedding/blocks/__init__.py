"""Block-diagonal MRE for real graphs. Only ``plan`` and ``settings`` can be imported without PyTorch."""
