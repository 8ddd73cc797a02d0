"""The arguments of a `java` command, as its launcher reads them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

OPTION_VARIABLES = ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS")
CLASS_PATH_OPTIONS = ("-cp", "-classpath", "--class-path")
MODULE_PATH_OPTIONS = ("-p", "--module-path")
MAIN_MODULE_OPTIONS = ("-m", "--module")
# Their value may be the next word.
_TAKING_A_VALUE = re.compile(
    r"-cp|-classpath|-p|-m|--(class-path|module|(upgrade-)?module-path|add-\w+|limit-modules|patch-module"
    r"|enable-native-access)"
)
# A JVM repeats its options when it starts, and in a crash report.
_OPTION_LINE = re.compile(r"(?:Picked up \w+_OPTIONS|Command Line|jvm_args):.*")
_QUOTED = re.compile(r"""\"((?:\\.|[^"\\\n])*)"?|'((?:\\.|[^'\\\n])*)'?""", re.DOTALL)
_COMMENT_OR_WORD = re.compile(rf"""#[^\n]*|(?:{_QUOTED.pattern}|[^\s"'])+""", re.DOTALL)
_ESCAPE = re.compile(r"\\\n\s*|\\(.)")

# What a jar's loader may read: system properties by their names, and environment variables as $NAME.
Settings = Mapping[str, str]


@dataclass
class JavaCommand:
    class_path: str = ""
    module_path: str = ""
    jar: str = ""
    main_class: str = ""
    options: list[str] = field(default_factory=list)  # all but the class path and what is started

    @property
    def properties(self) -> dict[str, str]:
        return properties_in(self.options)


def values_of(prefix: str, options: Iterable[str]) -> list[str]:
    """Returns what follows the prefix, such as `-javaagent:`, in each option that has it."""
    return [option.removeprefix(prefix) for option in options if option.startswith(prefix)]


def properties_in(options: Iterable[str]) -> dict[str, str]:
    return dict(each.partition("=")[::2] for each in values_of("-D", options))


def words_of_variable(value: str) -> list[str]:
    """Splits a variable such as JAVA_TOOL_OPTIONS. Unlike an argument file, it has no escapes and no comments."""
    words = re.findall(r"""(?:"[^"]*"?|'[^']*'?|[^\s"'])+""", value)
    return [re.sub(r"""\"([^"]*)"?|'([^']*)'?""", r"\1\2", word) for word in words]


def words_of(argument_file: str) -> Iterator[str]:
    """Only within quotes does a backslash escape, or continue a line."""
    for match in _COMMENT_OR_WORD.finditer(argument_file.replace("\r\n", "\n")):
        if not match[0].startswith("#"):
            yield _QUOTED.sub(lambda quoted: _ESCAPE.sub(r"\1", quoted[1] or quoted[2] or ""), match[0])


def parse(arguments: Iterable[str]) -> JavaCommand:
    """What follows the main class or the jar is the application's, and is not read."""
    command, words, starts_a_jar = JavaCommand(), iter(arguments), False
    for word in words:
        option, has_value, value = word.partition("=")
        if _TAKING_A_VALUE.fullmatch(option) and not has_value:
            value = next(words, "")
        if option in CLASS_PATH_OPTIONS:
            command.class_path = value
        elif option in MAIN_MODULE_OPTIONS:
            command.main_class = value.partition("/")[2]
            command.options.append(f"--add-modules={value.partition('/')[0]}")
            break
        elif _TAKING_A_VALUE.fullmatch(option):
            command.module_path = value if option in MODULE_PATH_OPTIONS else command.module_path
            command.options.append(f"{'--module-path' if option == '-p' else option}={value}")
        elif word == "-jar":
            starts_a_jar = True
        elif word.startswith("-"):
            command.options.append(word)
        else:
            command.jar, command.main_class = (word, "") if starts_a_jar else ("", word)
            break
    return command


def options_of(environment: Mapping[str, str], command: JavaCommand) -> list[str]:
    """A JVM reads options from three variables too, two before the command's and one after."""
    first, second, last = (parse(words_of_variable(environment.get(name, ""))).options for name in OPTION_VARIABLES)
    return [*first, *second, *command.options, *last]


def settings_of(environment: Mapping[str, str], command: JavaCommand) -> Settings:
    variables = {f"${name}": value for name, value in environment.items()}
    return variables | properties_in(options_of(environment, command))


def options_granted_by(manifest: Mapping[str, str]) -> list[str]:
    """Returns the options that have the effect of the manifest of the jar that `java -jar` starts."""
    options = ["--enable-native-access=ALL-UNNAMED"] if manifest.get("enable-native-access") == "ALL-UNNAMED" else []
    for key in ("add-opens", "add-exports"):
        options += (f"--{key}={package}=ALL-UNNAMED" for package in manifest.get(key, "").split())
    return options


def without_option_lines(text: str) -> str:
    return _OPTION_LINE.sub("", text)
