import onnx

import onnxmodel as om
from onnxmodel.ops import signatures


def test_every_default_is_the_one_that_onnx_gives():
    checked = 0
    for schema in onnx.defs.get_all_schemas_with_history():
        if not schema.deprecated:
            given = (a.default_value for a in schema.attributes.values() if a.default_value.type)
            expected = {a.name: om.from_proto(a).value for a in given}
            found = signatures.find(schema.domain, schema.name, schema.since_version)
            assert found.defaults == expected, schema.name
            checked += len(expected)
    assert checked > 500
