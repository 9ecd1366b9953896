"""Operators on tokens: whole searches, their helpers, and hashes."""

from __future__ import annotations

from onnxmodel.inference import data_types, sizes
from onnxmodel.inference.data_types import Known
from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Dims, new_dims
from onnxmodel.inference.node_site import Site, UnknownError
from onnxmodel.inference.sizes import new_size
from onnxmodel.ir.data_types import DataType
from onnxmodel.operator_table.family import Family
from onnxmodel.operator_table.standard.elementwise import same_shape
from onnxmodel.ops.opsets import MICROSOFT

family = Family(
    """
    BeamSearch-1 BifurcationDetector-1 DynamicTimeWarping-1 GreedySearch-1 MurmurHash3-1
    NGramHashMapping-1 NGramRepeatBlock-1 Sampling-1 SpeculativePrefixCommit-1 Tokenizer-1
    VarlenNGramHashMapping-1 WhisperBeamSearch-1
    """,
    MICROSOFT,
)
_SEARCHES = "BeamSearch GreedySearch Sampling WhisperBeamSearch"
family.mark(_SEARCHES, Trait.EFFECTS)  # they run subgraphs, which may hold anything
family.mark("Sampling", Trait.RANDOM)
family.mark("SpeculativePrefixCommit", Trait.EFFECTS)
family.uncounted(_SEARCHES)

family.rule("MurmurHash3")(same_shape)
family.rule("NGramRepeatBlock")(lambda site: site.shape(1, rank=2))
family.rule("DynamicTimeWarping")(lambda site: (2, new_size()))
family.rule("BifurcationDetector")(lambda site: [new_dims(1), site.fact(2).shape])


@family.rule("GreedySearch Sampling")
def _search(site: Site) -> Dims:
    """Input 1 is the greatest length, to which every sequence is padded."""
    return site.shape(0, rank=2)[0], site.size(1)


@family.rule("BeamSearch WhisperBeamSearch")
def _beam_search(site: Site) -> list[Dims]:
    batch, kept = site.shape_from(0, 2)[0], site.size(4)
    scores = new_size(), batch, site.size(3), new_size()
    return [(batch, kept, site.size(1)), (batch, kept), scores]


@family.types("MurmurHash3")
def _hash_type(site: Site) -> Known:
    return data_types.tensor(DataType.UINT32 if site.get("positive") == 1 else DataType.INT32)


@family.rule("NGramHashMapping")
def _hash_ngrams(site: Site) -> list[Dims]:
    (batch, length), history = site.shape(0, rank=2), site.need("max_ngram_size") - 1
    return [(batch, length, history * site.need("n_head_per_ngram")), (batch, history)]


@family.rule("VarlenNGramHashMapping")
def _hash_packed_ngrams(site: Site) -> list[Dims]:
    batch, history = site.shape(3, rank=1)[0] - 1, site.need("max_ngram_size") - 1
    hashes = *site.shape(0, rank=1), history * site.need("n_head_per_ngram")
    updates = batch, site.get("state_update_capacity"), history
    return [hashes, (batch, history), (batch, history), updates]


@family.rule("SpeculativePrefixCommit")
def _commit(site: Site) -> list[Dims | None]:
    tokens = site.shape_from(0, 1)  # a vector is a batch of one
    return [tokens[:-1] or (1,), site.fact(3).shape, site.fact(4).shape]


@family.rule("Tokenizer")
def _tokenize(site: Site) -> Dims:
    shape = site.shape(0)
    if any(sizes.low(size) < 1 for size in shape):  # an empty input gains no axis
        raise UnknownError
    return *shape, new_size()
