"""The languages that are cut by their syntax."""

from functools import cache

import tree_sitter_c
import tree_sitter_c_sharp
import tree_sitter_cpp
import tree_sitter_go
import tree_sitter_java
import tree_sitter_javascript
import tree_sitter_python
import tree_sitter_ruby
import tree_sitter_rust
import tree_sitter_typescript
from tree_sitter import Language

_GRAMMARS = {
    suffix: grammar
    for suffixes, grammar in {
        ".c": tree_sitter_c.language,
        ".cc .cpp .cxx .h .hh .hpp .hxx": tree_sitter_cpp.language,
        ".cs": tree_sitter_c_sharp.language,
        ".go": tree_sitter_go.language,
        ".java": tree_sitter_java.language,
        ".cjs .js .jsx .mjs": tree_sitter_javascript.language,
        ".py .pyi": tree_sitter_python.language,
        ".rb": tree_sitter_ruby.language,
        ".rs": tree_sitter_rust.language,
        ".cts .mts .ts": tree_sitter_typescript.language_typescript,
        ".tsx": tree_sitter_typescript.language_tsx,
    }.items()
    for suffix in suffixes.split()
}

FUNCTIONS = frozenset(
    {
        "arrow_function",
        "constructor_declaration",
        "function_declaration",
        "function_definition",
        "function_expression",
        "function_item",
        "generator_function_declaration",
        "macro_definition",
        "method",
        "method_declaration",
        "method_definition",
        "singleton_method",
    }
)
TYPES = frozenset(
    {
        "abstract_class_declaration",
        "class",
        "class_declaration",
        "class_definition",
        "class_specifier",
        "enum_declaration",
        "enum_item",
        "enum_specifier",
        "impl_item",
        "interface_declaration",
        "mod_item",
        "module",
        "record_declaration",
        "struct_declaration",
        "struct_item",
        "struct_specifier",
        "trait_item",
        "type_alias_declaration",
        "type_spec",
    }
)
PREAMBLES = frozenset(
    {
        "attribute_item",
        "block_comment",
        "comment",
        "decorator",
        "line_comment",
        "template_parameter_list",
    }
)
"""What belongs to the definition just below it."""


def has_grammar(path: str) -> bool:
    return _suffix(path) in _GRAMMARS


def language_of(path: str) -> Language | None:
    return _load(_suffix(path)) if has_grammar(path) else None


def _suffix(path: str) -> str:
    return path[path.rfind(".") :].lower()


@cache
def _load(suffix: str) -> Language:
    return Language(_GRAMMARS[suffix]())
