"""The dataset: links, types and attributes as arrays, their index, and what is held out of them."""
