"""Makes a random C library, and a Java program that passes known values to each of its functions and callbacks."""

import random
from typing import NamedTuple

# By C's name: Java's, and the values that fit on every platform.
SCALARS = {
    "_Bool": ("boolean", 0, 1),
    "char": ("byte", 0, 127),
    "signed char": ("byte", -128, 127),
    "unsigned char": ("byte", 0, 255),
    "short": ("short", -(2**15), 2**15 - 1),
    "unsigned short": ("short", 0, 2**16 - 1),
    "int": ("int", -(2**31) + 1, 2**31 - 1),
    "unsigned": ("int", 0, 2**32 - 1),
    "long": ("long", -(2**31) + 1, 2**31 - 1),
    "unsigned long": ("long", 0, 2**32 - 1),
    "long long": ("long", -(2**62), 2**62),
    "float": ("float", -999, 999),
    "double": ("double", -999, 999),
}
FOR_BIT_FIELDS = {"unsigned char": 7, "short": 15, "int": 31, "unsigned": 31, "long long": 62}


class Member(NamedTuple):
    type: str
    bits: int = 0
    length: int = 0


class Leaf(NamedTuple):
    path: list[str]
    member: Member
    index: int
    value: int


class Library:
    def __init__(self, seed, count):
        self.random, self.records = random.Random(seed), {}
        self.header, self.source = ["extern int mismatches;"], ['#include "lib.h"\nint mismatches;']
        self.java = []
        for number in range(count):
            self._add_record(f"r{number}")
        for number in range(count):
            self._add_function(f"f{number}")

    def _member(self, usual):
        kind = self.random.random()
        if kind < 0.15:
            name, most = self.random.choice(list(FOR_BIT_FIELDS.items()))
            return Member(name, bits=self.random.randint(2, most))
        if kind < 0.3 and self.records:
            return Member(self.random.choice(list(self.records)[:12]))
        if kind < 0.4:
            return Member(self.random.choice(["float", "double", "short", "int"]), length=self.random.randint(1, 3))
        return Member(self.random.choice(usual))

    def _add_record(self, name):
        usual = self.random.choice([list(SCALARS), ["float"], ["double"], ["float", "double", "int"]])
        members = [self._member(usual) for _ in range(self.random.randint(1, 4))]
        is_union = self.random.random() < 0.2
        lines = (
            f"{each.type} m{at}{f':{each.bits}' if each.bits else f'[{each.length}]' if each.length else ''};"
            for at, each in enumerate(members)
        )
        self.header.append(f"typedef {'union' if is_union else 'struct'} {{ {' '.join(lines)} }} {name};")
        chosen = [self.random.randrange(len(members))] if is_union else range(len(members))
        self.records[name] = {f"m{at}": members[at] for at in chosen}

    def _leaves(self, member, path):
        if member.type in self.records:
            return [
                leaf for key, each in self.records[member.type].items() for leaf in self._leaves(each, [*path, key])
            ]
        _, low, high = SCALARS[member.type]
        if member.bits:
            low, high = (-(2 ** (member.bits - 1)), 2 ** (member.bits - 1) - 1) if low else (0, 2**member.bits - 1)
        return [Leaf(path, member, at, self.random.randint(low, high)) for at in range(member.length or 1)]

    @staticmethod
    def _in_c(leaf):
        return ".".join(leaf.path) + (f"[{leaf.index}]" if leaf.member.length else "")

    @staticmethod
    def _literal(leaf):
        java = SCALARS[leaf.member.type][0]
        return str(bool(leaf.value)).lower() if java == "boolean" else f"({java}) {leaf.value}L"

    def _in_java(self, leaf, *, sets):
        first, *fields = leaf.path
        value, layout = self._literal(leaf), f"JAVA_{SCALARS[leaf.member.type][0].upper()}"
        reading = first + "".join(f".{each}()" for each in fields)
        if leaf.member.length:
            return (
                f"{reading}.setAtIndex({layout}, {leaf.index}, {value});"
                if sets
                else f"check({reading}.getAtIndex({layout}, {leaf.index}) == {value});"
            )
        if sets:
            return f"{reading.removesuffix('()')}({value});" if fields else f"var {first} = {value};"
        return f"check({reading} == {value});"

    def _add_function(self, name):
        types = [
            self.random.choice(list(self.records if self.random.random() < 0.35 else SCALARS))
            for _ in range(self.random.randint(1, 13))
        ]
        names = ["result", *(f"a{at}" for at in range(1, len(types)))]
        result, *arguments = (self._leaves(Member(each), [key]) for each, key in zip(types, names, strict=True))
        given, listed = [leaf for each in arguments for leaf in each], ", ".join(names[1:])
        declared = ", ".join(f"{each} {key}" for each, key in zip(types[1:], names[1:], strict=True)) or "void"
        self.header.append(f"{types[0]} {name}({declared});")
        self.header.append(f"typedef {types[0]} (*{name}_type)({declared}); void call_{name}({name}_type back);")

        def filling(leaves):
            return " ".join(f"{self._in_c(each)} = {each.value}LL;" for each in leaves)

        def checking(leaves):
            return " ".join(f"mismatches += {self._in_c(each)} != {each.value}LL;" for each in leaves)

        self.source.append(
            f"{types[0]} {name}({declared}) {{ {checking(given)} {types[0]} result; {filling(result)} return result; }}"
        )
        own = declared.replace(",", ";").removeprefix("void")
        self.source.append(
            f"void call_{name}({name}_type back) {{ {own}; {filling(given)}"
            f" {types[0]} result = back({listed}); {checking(result)} }}"
        )
        made = (
            f"var {key} = {each}.allocate(arena);"
            for each, key in zip(types[1:], names[1:], strict=True)
            if each in self.records
        )
        call = f"{name}({', '.join([*(['arena'] if types[0] in self.records else []), *names[1:]])})"
        self.java.append(
            f"static void try_{name}() {{ {{ {' '.join(made)}"
            f" {' '.join(self._in_java(each, sets=True) for each in given)}\n"
            f"  var result = {call}; {' '.join(self._in_java(each, sets=False) for each in result)} }}\n"
            f"  call_{name}({name}_type.of(arena, ({listed}) -> {call})); check(mismatches() == 0); }}"
        )

    def program(self):
        calls = " ".join(f"try_f{number}();" for number in range(len(self.java)))
        return "\n".join(
            [
                "import static com.acme.lib.C.*; import static java.lang.foreign.ValueLayout.*; import com.acme.lib.*;",
                '@SuppressWarnings("cast") class Calls {',
                "static java.lang.foreign.Arena arena = java.lang.foreign.Arena.global();",
                "static void check(boolean isRight) { if (!isRight) throw new AssertionError(); }",
                *self.java,
                f'public static void main(String[] a) {{ {calls} System.out.println("right"); }} }}',
            ]
        )
