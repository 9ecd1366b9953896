"""Valid but unusual encodings, drawn from onnx's descriptors with no help from the library."""

from google.protobuf.descriptor import FieldDescriptor as Field
from hypothesis import strategies as st

WIDTHS = {Field.TYPE_FLOAT: 4, Field.TYPE_DOUBLE: 8}


def varint(number, padding=0, longest=10):
    number &= 2**64 - 1
    digits = [number >> shift & 127 for shift in range(0, max(number.bit_length(), 1), 7)]
    digits += [0] * min(padding, longest - len(digits))
    return bytes([*(digit | 128 for digit in digits[:-1]), digits[-1]])


def delimited(number, payload):
    return varint(number << 3 | 2) + varint(len(payload)) + payload


padding = st.sampled_from([0, 0, 0, 0, 1, 9])
numbers = st.integers(0, 3) | st.integers(-3, 130) | st.integers(-(2**63), 2**64 - 1)


@st.composite
def framed(draw, number, wire_type, payload):
    length = varint(len(payload), draw(padding), 5) if wire_type == 2 else b""
    return varint(number << 3 | wire_type, draw(padding), 5) + length + payload


@st.composite
def number_item(draw, kind):
    if kind not in WIDTHS:
        return varint(draw(numbers), draw(padding))
    nan = b"\x01" * (WIDTHS[kind] - 2) + (b"\x80\x7f" if kind == Field.TYPE_FLOAT else b"\xf0\xff")
    return draw(st.binary(min_size=WIDTHS[kind], max_size=WIDTHS[kind]) | st.just(nan))


@st.composite
def unknown_field(draw, descriptor):
    """A number that the message lacks, or one that it has with a wire type that it does not."""
    number = draw(st.sampled_from([99, 2**29 - 1, *descriptor.fields_by_number]))
    wire_type = (
        3 if number in descriptor.fields_by_number else draw(st.sampled_from([0, 1, 2, 3, 5]))
    )
    group = b"\x08\x01\x13\x14" + varint(number << 3 | 4)
    payload = {
        0: varint(draw(numbers), draw(padding)),
        1: bytes(8),
        2: b"\xff",
        3: group,
        5: b"abcd",
    }
    return draw(framed(number, wire_type, payload[wire_type]))


@st.composite
def known_field(draw, field, depth):
    if field.message_type:
        payload = draw(encoding(field.message_type, depth - 1)) if depth else b""
    elif field.type in (Field.TYPE_STRING, Field.TYPE_BYTES):
        payload = draw(st.binary(max_size=4))
    elif field.is_repeated and draw(st.booleans()):
        payload = b"".join(draw(st.lists(number_item(field.type), max_size=3)))
        payload *= draw(st.sampled_from([1, 1, 300]))
    else:
        wire_type = {4: 5, 8: 1}.get(WIDTHS.get(field.type), 0)
        return draw(framed(field.number, wire_type, draw(number_item(field.type))))
    return draw(framed(field.number, 2, payload))


@st.composite
def encoding(draw, descriptor, depth=5):
    """Fields in any order, left off or repeated, packed or not, with unknown ones between."""
    fields = draw(st.lists(st.sampled_from([*descriptor.fields, None]), max_size=4))
    fields += fields[: draw(st.integers(0, 1))]
    return b"".join(draw(known_field(f, depth) if f else unknown_field(descriptor)) for f in fields)
