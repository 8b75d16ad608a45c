"""Learning the paper's dense matrices, by full-batch descent. It suits small, regular graphs."""
