"""Makes random GraphQL documents that are valid for a schema."""

import graphql

from wipline.internals.strawberry import attribute_of

DEPTH = 4
BOOLEANS = ("a", "b")


class RandomDocument:
    """`value_of(parent, field, argument)` gives the choices for an argument. With none, it is left out."""

    def __init__(self, schema, dice, value_of):
        self._schema, self._dice, self._value_of = schema, dice, value_of
        self._declared, self._fragments, self._given = {}, [], {}

    def of(self, kind, root_field=None):
        root = self._schema.get_root_type(graphql.OperationType(kind))
        selections = f"{{ {self._field(root, root_field, DEPTH)} }}" if root_field else self._set(root, DEPTH)
        declared = ", ".join(f"${name}: {each}" for name, each in self._declared.items())
        return " ".join([kind, f"({declared})" if declared else "", selections, *self._fragments])

    def variables(self):
        """Other conditions at each call, so that one document selects other fields."""
        return self._given | {name: self._dice.random() < 0.5 for name in BOOLEANS if name in self._declared}

    def _set(self, parent, depth):
        dice, names = self._dice, list(parent.fields)
        if parent is self._schema.query_type and depth and dice.random() < 0.2:
            types = " ".join(self._field(parent, "__type", 2) for _ in range(2))
            return f"{{ {types} ... {self._set(parent, depth)} }}"
        if depth == 0:
            names = [name for name in names if _is_a_leaf(parent.fields[name])]
        elif dice.random() < 0.6:
            names += [name for name in names if not _is_a_leaf(parent.fields[name])] * 3
        # Only such a selection reads fewer columns.
        if dice.random() < 0.25 and parent is not self._schema.query_type:
            names = [name for name in names if attribute_of(parent.fields[name])] or names
        parts = []
        for _ in range(dice.randint(1, 6 if depth < DEPTH else 2)):
            if dice.random() < 0.15 or (graphql.is_abstract_type(parent) and dice.random() < 0.6):
                parts.append(self._fragment(parent, depth))
            else:
                name = dice.choice([*names, "__typename"])
                parts.append(self._field(parent, name, depth, self._directives()))
        return f"{{ {' '.join(parts)} }}"

    def _fragment(self, parent, depth):
        is_abstract = graphql.is_abstract_type(parent)
        on = self._dice.choice(self._schema.get_possible_types(parent)) if is_abstract else parent
        selections, directives = self._set(on, max(depth - (not is_abstract), 0)), self._directives()
        if self._dice.random() < 0.5:
            return f"... on {on} {directives} {selections}"
        self._fragments.append(f"fragment F{len(self._fragments)} on {on} {selections}")
        return f"...F{len(self._fragments) - 1} {directives} " * self._dice.randint(1, 2)

    def _field(self, parent, name, depth, directives=""):
        dice, field = self._dice, self._schema.get_field(parent, name)
        given = {each: self._value_of(parent.name, name, each) for each in field.args}
        arguments = [
            f"{each}: {self._argument(field.args[each].type, dice.choice(choices))}"
            for each, choices in given.items()
            if choices
        ]
        # Fields under one key are merged, and so must have the same name and arguments.
        alias = f"k{dice.getrandbits(24)}:" if arguments else dice.choice(["", "", "", f"_{name}:"])
        inner = graphql.get_named_type(field.type)
        selections = "" if _is_a_leaf(field) else self._set(inner, depth - 1)
        return (
            f"{alias} {name}{f'({chr(32).join(arguments)})' if arguments else ''} {directives} {selections}"
        )

    def _argument(self, input_type, value):
        if self._dice.random() < 0.5:
            return graphql.print_ast(graphql.value_to_literal(value, input_type))
        name = f"v{len(self._given)}"
        self._declared[name], self._given[name] = input_type, value
        return f"${name}"

    def _directives(self):
        dice, written = self._dice, []
        for directive in ("skip", "include"):
            if dice.random() < 0.08:
                if (condition := dice.choice([*BOOLEANS, "true", "false"])) in BOOLEANS:
                    self._declared[condition], condition = "Boolean!", f"${condition}"
                written.append(f"@{directive}(if: {condition})")
        return " ".join(written)


def _is_a_leaf(field):
    return graphql.is_leaf_type(graphql.get_named_type(field.type))
