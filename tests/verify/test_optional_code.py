"""A library that fails is an error only if the application needs it. A real JVM shows which it is."""

from pathlib import Path

import pytest

from apps import below, checked, compiled, findings_of, found, jar, library, main_class, runnable, with_gcc, works
from known_jars import JARS, paths

NATIVE = "native/linux-x86_64/libfast.so"
SUM = "Java_org_fast_Native_sum"
EXTRACT = f"""
    java.nio.file.Path copy = java.nio.file.Files.createTempDirectory("fast").resolve("libfast.so");
    java.nio.file.Files.copy(Native.class.getResourceAsStream("/{NATIVE}"), copy);
    System.load(copy.toAbsolutePath().toString());"""
LOAD = f"""public static native int sum();
    static void load() {{ try {{ {EXTRACT} }} catch (java.io.IOException e) {{ throw new RuntimeException(e); }} }}"""
NATIVE_CLASSES = {
    "flag": """static boolean loaded; static { try { load(); loaded = true; } catch (Throwable e) { } }
        public static boolean isThere() { return loaded; }""",
    "cause": """static final Throwable CAUSE;
        static { Throwable cause = null; try { load(); } catch (LinkageError e) { cause = e; } CAUSE = cause; }
        public static boolean isThere() { return CAUSE == null; }""",
    "strict": "static { load(); } public static boolean isThere() { return true; }",
}
ASKING = "return org.fast.Native.isThere() ? org.fast.Native.sum() : java.util.List.of().size();"
PLAIN = "return org.fast.Native.sum();"
# The class with the native method, the code of a dependency that uses it, and the application's.
CASES = {
    "the dependency asks": ("flag", ASKING, "net.user.User.sum();"),
    "it asks for the cause": ("cause", ASKING, "net.user.User.sum();"),
    "it catches": ("strict", f"try {{ {PLAIN} }} catch (LinkageError e) {{ return 0; }}", "net.user.User.sum();"),
    "it asks by reflection": (
        "flag",
        f'if ((Boolean) Class.forName("org.fast.Native").getMethod("isThere").invoke(null)) {PLAIN} return 0;',
        "net.user.User.sum();",
    ),
    "it only looks for it": ("flag", 'Class.forName("org.fast.Native"); return 0;', "net.user.User.sum();"),
    "the application asks": ("flag", "return 0;", "if (org.fast.Native.isThere()) org.fast.Native.sum();"),
    "the application catches": ("strict", "return 0;", "try { org.fast.Native.sum(); } catch (LinkageError e) { }"),
    "it picks a class": (
        "flag",
        "return 0;",
        """class Fast implements Runnable { public void run() { org.fast.Native.sum(); } }
        (org.fast.Native.isThere() ? new Fast() : new Thread()).run();""",
    ),
    "nobody asks": ("flag", PLAIN, "net.user.User.sum();"),
    "it asks, and insists": (
        "flag",
        f"if (!org.fast.Native.isThere()) throw new IllegalStateException(); {PLAIN}",
        "net.user.User.sum();",
    ),
    "it asks for the log": (
        "flag",
        f'if (!org.fast.Native.isThere()) System.err.println("none"); {PLAIN}',
        "net.user.User.sum();",
    ),
    "it catches, and throws": (
        "strict",
        f"try {{ {PLAIN} }} catch (LinkageError e) {{ throw new java.sql.SQLException(e); }}",
        "net.user.User.sum();",
    ),
    "it catches only exceptions": (
        "strict",
        f"try {{ {PLAIN} }} catch (Exception e) {{ return 0; }}",
        "net.user.User.sum();",
    ),
    "the application does not ask": ("flag", ASKING, "net.user.User.sum(); org.fast.Native.sum();"),
    "it asks in one place only": (
        "flag",
        "return 0;",
        """class Later implements Runnable { public void run() { org.fast.Native.sum(); } }
        if (org.fast.Native.isThere()) org.fast.Native.sum();
        Runnable later = new Later(); later.run();""",
    ),
}


def application(case, native):
    kind, user, main = CASES[case]
    files = compiled(
        {
            "org.fast.Native": f"public class Native {{ {LOAD} {NATIVE_CLASSES[kind]} }}",
            "net.user.User": f"public class User {{ public static int sum() throws Exception {{ {user} }} }}",
            "com.acme.Main": main_class(main),
        }
    )
    return [
        jar("app.jar", below(files, "com/") | runnable("com.acme.Main")),
        jar("fast-1.0.jar", below(files, "org/") | {NATIVE: native}),
        jar("user-1.0.jar", below(files, "net/")),
    ]


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_it_fails_only_what_a_jvm_fails(case):
    jars = application(case, library(SUM, needs={"libgone.so": []}))
    (finding,) = findings_of(checked(*jars))
    does_work = works(*jars, main="com.acme.Main")
    assert does_work == (list(CASES).index(case) < list(CASES).index("nobody asks"))
    is_hidden = case in ("it only looks for it", "it asks in one place only")  # by reflection, or by an interface
    decided = ("optional", "warning") if does_work else ("needed", "error")
    assert (finding.need, finding.severity) == (("undecided", "incomplete") if is_hidden else decided)
    assert (finding.code, bool(finding.evidence)) == ("missing-dependency", True)


def test_the_table_does_not_call_a_library_ok_that_cannot_load(run):
    _, out, _ = run("verify-load", "--static", *application("the dependency asks", library(SUM, needs={"libx.so": []})))
    assert "libfast.so  warning: missing-dependency" in out


def test_a_platform_with_no_build():
    jars = application("the dependency asks", library(SUM))
    (finding,) = findings_of(checked(*jars, system="debian-12@aarch64"))
    assert (finding.code, finding.severity) == ("unsupported-platform", "warning")
    assert finding.evidence == "net.user.User.sum asks org.fast.Native.isThere first"
    assert found(checked(*application("nobody asks", library(SUM)), system="debian-12@aarch64")) == [
        "unsupported-platform"
    ]


def test_a_library_that_loads_and_kills_the_jvm_is_never_optional():
    source = f"int gone(void); int {SUM}(void) {{ return gone(); }}"
    for binding, severity in (("lazy", "error"), ("now", "warning")):
        jars = application("the dependency asks", with_gcc(source, f"-Wl,-z,{binding}"))
        (finding,) = findings_of(checked(*jars))
        assert (finding.code, finding.severity) == ("missing-symbol", severity)
        assert works(*jars, main="com.acme.Main") == (severity == "warning")


def test_a_missing_function_is_undecided_if_the_use_of_its_library_is():
    source = f"int gone(void); int {SUM}(void) {{ return gone(); }}"
    jars = application("it only looks for it", with_gcc(source, "-Wl,-z,lazy"))
    (finding,) = findings_of(checked(*jars))
    assert (finding.code, finding.severity, finding.need) == ("missing-symbol", "incomplete", "undecided")
    assert works(*jars, main="com.acme.Main")


@pytest.mark.parametrize("binding", ["lazy", "now"])
def test_a_jar_that_another_keeps_as_data_is_undecided(binding):
    source = f"int gone(void); int {SUM}(void) {{ return gone(); }}"
    _, fast, _ = application("it catches", with_gcc(source, f"-Wl,-z,{binding}"))
    assert [each.severity for each in findings_of(checked(fast))] == ["error"]
    (finding,) = findings_of(checked(jar("scripts-1.0.jar", {"gems/fast-1.0.jar": Path(fast).read_bytes()})))
    assert (finding.severity, finding.need) == ("incomplete", "undecided")
    assert "lies inside another jar" in finding.evidence


@pytest.mark.parametrize(("case", "severity"), [("it catches", "error"), ("the dependency asks", "incomplete")])
def test_a_binding_by_itself_never_passes(case, severity):
    """One that catches the failure leaves the choice to its users, who are not there."""
    _, binding, _ = application(case, library(SUM, needs={"libgone.so": []}))
    assert found(checked(binding), severity) == ["missing-dependency"]


@pytest.mark.real
@pytest.mark.parametrize("name", ["sqlite-jdbc", "RocksDB", "H3", "DuckDB", "Conscrypt", "zstd-jni", "jffi", "JNA"])
def test_real_bindings_are_needed(name):
    assert found(checked(*paths(JARS[name]), system="debian-12", hardened=True)) == ["cannot-extract"]


def using_netty(statement):
    jars = [*paths(JARS["netty-tcnative"]), *paths(JARS["Netty's epoll"])]
    files = compiled({"com.acme.Main": main_class(f"{statement};")}, ":".join(map(str, jars)))
    return ":".join(map(str, dict.fromkeys([jar("app.jar", files | runnable("com.acme.Main")), *jars])))


@pytest.mark.real
@pytest.mark.parametrize(
    ("provider", "errors"),
    [
        ("null", []),
        ("io.netty.handler.ssl.OpenSsl.isAvailable() ? io.netty.handler.ssl.SslProvider.OPENSSL : null", []),
        ("io.netty.handler.ssl.SslProvider.OPENSSL", ["cannot-extract"]),
    ],
    ids=["by default", "asking", "insisting"],
)
def test_nettys_tls(provider, errors):
    class_path = using_netty(f"io.netty.handler.ssl.SslContextBuilder.forClient().sslProvider({provider}).build()")
    results = checked(class_path, system="debian-12", hardened=True, jvm_option="-Dio.netty.transport.noNative=true")
    assert found(results) == errors
    without_the_library = [each for each in class_path.split(":") if "boringssl" not in Path(each).name]
    assert works(*without_the_library, main="com.acme.Main") == (not errors)


@pytest.mark.real
def test_nettys_switches():
    asking = "io.netty.channel.epoll.Epoll.isAvailable() || io.netty.handler.ssl.OpenSsl.isAvailable()"
    class_path = using_netty(f"if ({asking}) throw new Error()")
    switches = ["-Dio.netty.transport.noNative=true", "-Dio.netty.handler.ssl.noOpenSsl=true"]
    assert (works(class_path, main="com.acme.Main"), works(class_path, main="com.acme.Main", options=switches)) == (
        False,
        True,
    )
    results = checked(class_path, system="alpine", hardened=True, jvm_option=switches)
    assert (findings_of(results), sum("switches its native code off" in str(each.notes) for each in results)) == ([], 2)
