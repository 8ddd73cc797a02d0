"""Asks GCC and the generated Java for each size, field and constant of an API. Both print the same lines."""

from pathlib import Path

from api_users import compile_user, run_user
from helpers import need, output_of
from jvms import SOURCES
from packager.api import java_text
from packager.api.merging import MergedApi
from packager.sandbox.child import run_child
from packager.sandbox.wine import wine_session

COMPILERS = {"linux-cpu": "gcc", "linux-aarch64-cpu": "aarch64-linux-gnu-gcc", "win-cpu": "x86_64-w64-mingw32-gcc"}
OPTIONS = ("-w", "-static")
# Windows libraries use the Universal C Runtime, and Debian's MinGW an older one, in which this type has fields.
OF_ANOTHER_RUNTIME = {"win-cpu": ["FILE"]}
HELPERS = r"""
#include <string.h>
static void show_bits(const char *name, const void *memory, size_t size) {
    long first = -1, count = 0;
    for (long bit = 0; bit < 8 * (long)size; bit++)
        if (((const unsigned char *)memory)[bit / 8] >> bit % 8 & 1) { if (!count++) first = bit; }
    printf("%s %ld %ld\n", name, first, count);
}
static void show_text(const char *name, const char *text) {
    printf("%s ", name);
    while (*text) printf("%02x", (unsigned char)*text++);
    printf("\n");
}
static long long bits_of(double real) { long long bits; memcpy(&bits, &real, 8); return real == real ? bits : 0; }
"""


def _of_field(record, name, field, title):
    member = f"it.{name}"
    if field.type.kind == "bool" or field.bits != field.type.bits:
        filling = f"{member} = -1;"
    elif field.bits:
        filling = f"memset((void *)&{member}, 255, sizeof {member});"
    else:
        return f'printf("{title} %ld 0\\n", 8 * (long)offsetof({record}, {name}));'
    return f'{{ static {record} it; {filling} show_bits("{title}", &it, sizeof it); }}'


def _of_constant(name, constant, title, java_type):
    if constant.type.is_text:
        return f'show_text("{title}", {name});'
    value = f"bits_of({name})" if constant.type.kind == "float" else f"(long long)({name})"
    cast = {"int": "(int)", "short": "(short)", "byte": "(signed char)"}.get(java_type, "")
    return f'printf("{title} %lld\\n", (long long){cast}{value});'


def _questions(models, platform):
    """Yields what to ask Java for, and the C that prints the same."""
    merged, api = MergedApi(models), models[platform]
    classes = java_text.class_names([*merged.records, *merged.callbacks], merged.constants)
    members = java_text.member_names(dict.fromkeys([*merged.functions, *merged.variables, *merged.constants]))
    for name, constant in api.constants.items():
        if platform not in merged.constants[name].lacking:
            title = f"C.{members[name]}"
            yield title, _of_constant(name, constant, title, merged.constants[name].types[0].name)
    for name, record in api.records.items():
        is_comparable = "{...}" not in record.declaration and name not in OF_ANOTHER_RUNTIME.get(platform, ())
        if record.size is not None and is_comparable:
            yield classes[name], f'printf("{classes[name]} %ld\\n", (long)sizeof({record.declaration}));'
            names = java_text.field_names(merged.fields_of(name))
            for key, field in record.fields.items():
                if key.startswith("__"):  # each version of a C library has its own
                    continue
                title = f"{classes[name]}.{names[key]}"
                saved = f'#pragma push_macro("{key}")\n#undef {key}\n{{}}\n#pragma pop_macro("{key}")'
                yield title, saved.replace("{}", _of_field(record.declaration, key, field, title))


def _run_c(platform):
    if platform == "win-cpu":
        with wine_session(Path.cwd()) as wine:
            return run_child([wine.wine, "oracle.exe"], wine.environment, Path.cwd(), 120).output.splitlines()
    return output_of(*([need("qemu-aarch64")] if "aarch64" in platform else []), "./oracle.exe").splitlines()


def _answers_in(lines, titles):
    """Leaves out other lines, since Wine's own messages come with a program's output."""
    asked = set(titles)
    answers = [line for line in lines if line.partition(" ")[0] in asked]
    assert len(answers) == len(titles), "\n".join(lines)
    return answers


def disagreements(package, jars, models, platform, include):
    """Also returns how many answers were compared."""
    titles, statements = zip(*_questions(models, platform), strict=True)
    includes = "".join(
        f"#include <{name}>\n" for name in ("stddef.h", "stdint.h", "stdio.h", *models[platform].headers)
    )
    Path("oracle.c").write_text(f"{includes}{HELPERS}int main(void) {{\n" + "\n".join(statements) + "\n}\n")
    folders = [f"-I{each}" for each in include]
    folders += (f"-idirafter{inner}" for each in include for inner in sorted(Path(each).glob("*/")))
    output_of(need(COMPILERS[platform]), *OPTIONS, *folders, "oracle.c", "-o", "oracle.exe")
    Path("questions.txt").write_text("\n".join(titles))
    compile_user(jars, SOURCES / "api/Layouts.java")
    outputs = _run_c(platform), run_user(platform, jars, "Layouts", package)
    pairs = list(zip(*(_answers_in(lines, titles) for lines in outputs), strict=True))
    return [pair for pair in pairs if pair[0] != pair[1]], len(pairs)
