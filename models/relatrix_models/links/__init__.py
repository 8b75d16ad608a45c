"""From a question to ranked answers: signals, retrieval, reranking and calibration."""
