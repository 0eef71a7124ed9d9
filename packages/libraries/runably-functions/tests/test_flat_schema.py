from hypothesis import given
from hypothesis import strategies as st
from jsonschema_rs import is_valid

from runably_functions import checked_arguments
from runably_functions._flat_schema import plainly_fits
from runably_models import ToolSpec

NAMES = st.sampled_from("abc")
TYPES = st.sampled_from(["string", "integer", "number", "boolean", "null", ["string", "null"]])
PROPERTIES = st.booleans() | st.fixed_dictionaries(
    {"type": TYPES},
    optional={
        "description": st.just("A value."),
        "minimum": st.just(1),
        "maximum": st.just(1.5),
        "enum": st.just([2]),
    },
)
SCHEMAS = st.fixed_dictionaries(
    {"type": st.just("object"), "properties": st.dictionaries(NAMES, PROPERTIES)},
    optional={
        "required": st.lists(NAMES, unique=True),
        "additionalProperties": st.booleans(),
        "minProperties": st.just(2),
    },
)


@given(SCHEMAS, st.dictionaries(NAMES, st.sampled_from(["", 0, 2, 1.5, True, None, []])))
def test_what_plainly_fits_is_valid(schema, arguments):
    assert is_valid(schema, arguments) or not plainly_fits(schema, arguments)


def test_a_default_that_is_only_referred_to_is_still_filled_in():
    properties = {"a": {"type": "integer", "default": 500}, "b": {"$ref": "#/properties/a"}}
    spec = ToolSpec("pay", "", {"type": "object", "properties": properties})
    assert checked_arguments(spec, {"a": 1}) == {"a": 1, "b": 500}


def test_each_plain_type_fits_only_its_own_values():
    values = {"string": "1", "integer": 1, "number": 1.5, "boolean": True}
    fitting = [
        (kind, value)
        for kind in values
        for value in values.values()
        if plainly_fits({"type": "object", "properties": {"a": {"type": kind}}}, {"a": value})
    ]
    assert repr(fitting) == repr(
        [("string", "1"), ("integer", 1), ("number", 1), ("number", 1.5), ("boolean", True)]
    )
