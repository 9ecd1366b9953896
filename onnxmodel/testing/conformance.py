"""The tests that every codec must pass."""

from __future__ import annotations

import contextlib
import io
import random
import warnings
from pathlib import Path
from typing import Any

import pytest

from onnxmodel import (
    Codec,
    DecodeError,
    EncodeError,
    ExternalData,
    LossWarning,
    Message,
    Model,
    dumps,
    get_codec,
    load,
    save,
)
from onnxmodel.codec.built_in import Ability, codec_that
from onnxmodel.comparing.entry import compare
from onnxmodel.testing import samples
from onnxmodel.testing.assertions import assert_equal, listed


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise AssertionError(message)


class CodecConformance:
    """Subclass this under a name that starts with `Test`, and set `codec`.

    pytest then runs each of the tests below on your codec.

    Attributes:
        codec: The codec, or its name.
        lossless: Set it if the codec must never emit a `LossWarning`, and must keep what
            equality ignores: which defaults are written out, and how tensors are stored.
        examples: How many random objects to try. They are the same on every run.

    Examples:
        >>> class TestMyCodec(om.testing.CodecConformance):
        ...     codec = "pure"
        ...     lossless = True
        ...     examples = 10
    """

    codec: Any
    lossless: bool = False
    examples: int = 200

    @property
    def _codec(self) -> Codec:
        return get_codec(self.codec)

    def _round_trip(self, obj: Message, may_lose: bool = True) -> None:
        codec = self._codec
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            data = codec.encode(obj)
        _require(isinstance(data, bytes), f"encode returned {type(data).__name__}, not bytes")
        back = codec.decode(data, type(obj))
        if losses := [w for w in caught if issubclass(w.category, LossWarning)]:
            _require(may_lose and not self.lossless, f"unexpected loss: {losses[0].message}")
            return
        # Not `assert_equal`, which would warn of each made-up reference to a data file.
        differences = listed(compare(back, obj)[0])
        _require(not differences, "\n".join(differences))
        _require(hash(back) == hash(obj), "the decoded object has another hash")
        if self.lossless:
            _require(
                dumps(back, "pure") == dumps(obj, "pure"),
                "equal, but with other bytes as binary ONNX: the codec loses whether a default "
                "was written out, or how a tensor is stored",
            )
        if codec.binary:
            official = get_codec(codec_that(Ability.ACTS_AS_OFFICIAL_RUNTIME))
            _require(data == official.encode(obj), "not the official runtime's bytes")

    def _round_trip_all(self, objects: dict[str, Message]) -> None:
        failures = []
        for name, obj in objects.items():
            try:
                self._round_trip(obj)
            except Exception as error:
                failures.append(f"{name}: {type(error).__name__}: {error}")
        _require(
            not failures,
            "\n".join(["these did not survive, and no LossWarning said so:", *failures]),
        )

    def test_an_ordinary_model_survives_with_no_warning(self) -> None:
        """A usual model comes back equal, with no `LossWarning`."""
        self._round_trip(samples.ordinary_model(), may_lose=False)

    def test_every_field_survives_or_is_warned_of(self) -> None:
        """Each field of each class comes back, or a `LossWarning` says that it will not."""
        self._round_trip_all(samples.every_field())

    def test_defaults_that_are_written_out_survive(self) -> None:
        """The same holds for fields that are set to their defaults."""
        self._round_trip_all(samples.written_defaults())

    def test_awkward_values_survive_or_are_warned_of(self) -> None:
        """The same holds for values that formats often get wrong."""
        self._round_trip_all(samples.awkward())

    def test_random_objects_survive_or_are_warned_of(self) -> None:
        """The same holds for random objects, as many as `examples` says."""
        from hypothesis import HealthCheck, given, settings

        from onnxmodel.testing.strategies import messages

        @settings(
            max_examples=self.examples,
            derandomize=True,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        )
        @given(messages() | messages(plain=True))
        def survives(obj: Message) -> None:
            self._round_trip(obj)

        survives()

    def test_write_and_size_agree_with_encode(self) -> None:
        """`write` gives the bytes of `encode`, and `size` their length."""
        model, stream = samples.ordinary_model(), io.BytesIO()
        self._codec.write(model, stream)
        _require(
            stream.getvalue() == self._codec.encode(model), "write gives other bytes than encode"
        )
        _require(self._codec.size(model) == stream.tell(), "size is not the length of the encoding")

    def test_the_result_does_not_change_with_the_input_buffer(self) -> None:
        """A decoded model stays as it is when its buffer is overwritten."""
        model = samples.ordinary_model()
        buffer = bytearray(self._codec.encode(model))
        results = [self._codec.decode(buffer, Model), self._codec.decode(memoryview(buffer), Model)]
        buffer[:] = bytes(len(buffer))
        for result in results:
            assert_equal(result, model)

    def test_damaged_input_gives_a_model_or_a_decode_error(self) -> None:
        """Input that is cut short or altered raises nothing but `DecodeError`."""
        data, chance = self._codec.encode(samples.ordinary_model()), random.Random(0)
        for _ in range(300):
            at = chance.randrange(len(data))
            for damaged in (data[:at], data[:at] + chance.randbytes(1) + data[at + 1 :]):
                with contextlib.suppress(DecodeError):
                    _require(isinstance(self._codec.decode(damaged, Model), Model), "not a Model")

    def test_nesting_has_the_official_limit(self) -> None:
        """31 nested subgraphs survive, and 32 are an `EncodeError`."""
        self._round_trip(samples.nested_ifs(31))
        with pytest.raises(EncodeError):
            self._codec.encode(samples.nested_ifs(32))

    def test_files_with_external_data_survive(self, tmp_path: Path) -> None:
        """A model that is saved with a data file loads equal."""
        model, path = samples.ordinary_model(), tmp_path / "model"
        save(model, path, self._codec, external_data=ExternalData(threshold=0))
        assert_equal(load(path, self._codec), model)
