"""`convert_dtype`: the same model in another data type.

Theory of operation
-------------------
Each place where a node makes or reads a value of the old type is a *port*. Ports that must have
one type, such as those of an `Add`, share a *slot*. Converting is choosing, for each slot, the old
type or the new. A value gets a `Cast` if its ports do not all end up alike.

1. `opening` finds the ports at every depth, and `constraints` joins them as the signatures ask.
2. Some slots get a reason to stay: from a signature, from the caller, or because the new type
   cannot hold their values. `large_numbers`, `masks`, `epsilons_and_sums` and `precision` foresee
   that, and `measuring` sees it in a run.
3. `fewest_casts` converts every other slot that computes. One that only moves values about, or
   works out sizes, goes whichever way needs fewer casts.
4. `applying` writes the choice into the model.
"""
