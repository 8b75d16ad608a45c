"""Training block-diagonal matrices by minibatches, for graphs of any size."""
