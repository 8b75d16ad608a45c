"""Block-diagonal MRE for real graphs. Only ``schedule`` can be imported without PyTorch."""
