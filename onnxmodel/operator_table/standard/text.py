"""Operators on strings."""

from __future__ import annotations

from onnxmodel.inference.facts import Dims
from onnxmodel.inference.node_site import Site
from onnxmodel.inference.sizes import maximum, new_size
from onnxmodel.operator_table.family import Family

family = Family("StringNormalizer-10 StringSplit-20 TfIdfVectorizer-9")


@family.rule("StringNormalizer")
def _normalize(site: Site) -> Dims:
    *rows, count = site.shape_from(0, 1)
    # Dropping stop words leaves an unknown number, and no words at all give one empty string.
    return *rows, new_size() if site.get("stopwords") else maximum(count, 1)


@family.rule("StringSplit")
def _split(site: Site) -> list[Dims]:
    return [(*site.shape(0), new_size()), site.shape(0)]


@family.rule("TfIdfVectorizer")
def _count_grams(site: Site) -> Dims:
    # onnxruntime takes a scalar for one word.
    return *site.shape(0)[:-1], max(site.need("ngram_indexes")) + 1
