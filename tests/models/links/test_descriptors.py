from dataclasses import replace

import numpy as np

from relatrix_models.data import AttributeColumn, Attributes, Graph
from relatrix_models.links.descriptors import DescriptorScheme, add_descriptors


def sharing_a_descriptor(texts, scheme):
    column = AttributeColumn("title", "text", np.arange(len(texts)), np.arange(len(texts), dtype=float), texts)
    graph = replace(Graph.plain(np.array([[0, 0, len(texts) - 1]])), attributes=Attributes((column,)))
    return sorted(set(add_descriptors(graph, scheme)[0].descriptors[:, 0].tolist()))


def test_words_are_found_in_any_script_and_an_older_model_keeps_its_own():
    texts = ("red wine", "white wine", "नई किताब", "पुरानी किताब", "北京大学", "南京大学")
    assert sharing_a_descriptor(texts, DescriptorScheme()) == [0, 1, 2, 3, 4, 5]
    assert sharing_a_descriptor(texts, DescriptorScheme(token_pattern=r"\w\w+")) == [0, 1]
