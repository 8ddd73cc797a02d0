"""dyld's refusals and its search, by its source. All of this is static: no dyld has run these files."""

import re
import struct
from pathlib import Path

import pytest

import libs
import packager
from apple_tools import check_with_apple_tools
from helpers import codes, need, output_of, result_of_one
from packager.binary import Edit, Import, macho_format, read_library, write_edited
from packager.binary.macho_format import (
    LC_BUILD_VERSION,
    LC_DYLD_INFO_ONLY,
    LC_ID_DYLIB,
    LC_LOAD_DYLIB,
    LC_SEGMENT_64,
    LC_SYMTAB,
    LC_UUID,
    LC_VERSION_MIN_MACOSX,
    MachHeader,
    SegmentCommand,
    SymtabCommand,
)
from packager.binary.records import pack, size_of, unpack
from pinned import pinned_file

HEADER_SIZE = size_of(MachHeader)
LIBCXX = "/usr/lib/libc++.1.dylib"


def dylib(name="liba.dylib", needs=None, *, sdk="14.0", oldest="11.0", rpaths=(), flags=(), **options):
    flags = [*flags, "-platform_version", "macos", oldest, sdk, *(word for path in rpaths for word in ("-rpath", path))]
    return libs.build("osx", Path("in", name), [name[3]], needs, flags=flags, **options)


def kind(command):
    return struct.unpack_from("<I", command)[0]


def rewrite(path, change=list, **header_fields):
    """`change` takes the load commands, as bytes, and returns the new ones."""
    data = path.read_bytes()
    header, commands, offset = unpack(MachHeader, data), [], HEADER_SIZE
    for _ in range(header.ncmds):
        (size,) = struct.unpack_from("<I", data, offset + 4)
        commands.append(data[offset : offset + size])
        offset += size
    commands = list(change(commands))
    table = b"".join(commands)
    head = pack(header._replace(ncmds=len(commands), sizeofcmds=len(table), **header_fields)) + table
    path.write_bytes(head.ljust(offset, b"\0") + data[max(offset, len(head)) :])
    return path


def without(cmd):
    return lambda commands: [each for each in commands if kind(each) != cmd]


def twice(cmd):
    return lambda commands: [*commands, next(each for each in commands if kind(each) == cmd)]


def replacing(old, new):
    return lambda commands: [each.replace(old, new) for each in commands]


def segment(name, **fields):
    def change(commands):
        for each in commands:
            if kind(each) == LC_SEGMENT_64 and unpack(SegmentCommand, each).segname.rstrip(b"\0") == name.encode():
                yield pack(unpack(SegmentCommand, each)._replace(**fields)) + each[size_of(SegmentCommand) :]
            else:
                yield each

    return change


def first_segments_swapped(commands):
    return [commands[1], commands[0], *commands[2:]]


def misalign_strings(path):
    """As llvm-strip leaves them: four bytes earlier, here in place of the end of the table before them."""
    data = path.read_bytes()
    at = data.index(struct.pack("<2I", LC_SYMTAB, size_of(SymtabCommand)))
    table = unpack(SymtabCommand, data, at)
    dysymtab = data.index(struct.pack("<2I", macho_format.LC_DYSYMTAB, 80))
    indirect_offset, indirect_count = struct.unpack_from("<2I", data, dysymtab + 56)
    offset = indirect_offset + 4 * indirect_count
    assert offset % 8 == 4
    data = data[:at] + pack(table._replace(stroff=offset)) + data[at + size_of(SymtabCommand) :]
    path.write_bytes(data[:offset] + data[table.stroff :])
    linkedit = unpack(SegmentCommand, data, data.index(b"__LINKEDIT") - 8)
    return rewrite(path, segment("__LINKEDIT", filesize=path.stat().st_size - linkedit.fileoff))


def errors(path, system=None):
    cpu = read_library(path if path.is_file() else next(path.glob("*.dylib"))).arch if system else None
    return codes(result_of_one(path, system=system and f"{system}@{cpu}"))


def bundled(main="liba.dylib", platform="osx-cpu"):
    result = packager.make_bundles(recipe=libs.recipe(platform, main))
    assert result.ok, result
    return libs.fetched(platform)


# The fault, the first SDK for which it is refused, the SDK before that, and whether `bundle` fixes it.
FAULTS = {
    "no UUID": (without(LC_UUID), "12.0", "11.3", True),
    "two UUIDs": (twice(LC_UUID), "10.9", None, True),
    "no install name": (without(LC_ID_DYLIB), "10.9", None, True),
    "two install names": (twice(LC_ID_DYLIB), "10.9", None, True),
    "an rpath twice": (replacing(b"/two", b"/one"), "15.4", "15.2", True),
    "a library twice": (twice(LC_LOAD_DYLIB), "15.0", "14.5", True),
    "writable __LINKEDIT": (segment("__LINKEDIT", initprot=3), "10.11", "10.10", True),
    "__LINKEDIT too small in memory": (segment("__LINKEDIT", vmsize=8), "10.9", None, True),
    "writable __TEXT": (segment("__TEXT", initprot=7), "10.15", "10.14", False),
    "executable __DATA": (segment("__DATA", initprot=7), "26.0", "15.5", False),
    "__DATA_CONST not read-only": (segment("__DATA_CONST", flags=0), "26.0", "15.5", False),
    "segments out of order": (first_segments_swapped, "10.15", "10.14", False),
    "overlapping segments": (segment("__DATA_CONST", fileoff=0), "10.9", None, False),
    "a segment's name twice": (segment("__DATA_CONST", segname=b"__DATA"), "26.0", "15.5", False),
    "an unknown required command": (
        lambda commands: [*commands, struct.pack("<2I", 0x80000099, 8)],
        "10.9",
        None,
        False,
    ),
}


def with_fault(change, sdk):
    path = dylib(needs={"/usr/lib/libz.1.dylib": ["z"]}, sdk=sdk, rpaths=["@loader_path/one", "@loader_path/two"])
    rewrite(path, segment("__DATA_CONST", flags=macho_format.SG_READ_ONLY))  # lld sets it from version 16 on
    assert errors(path) == []
    return rewrite(path, change)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_refused_from_its_sdk_on(fault):
    change, first_sdk, sdk_before, is_fixable = FAULTS[fault]
    if sdk_before:
        assert errors(with_fault(change, sdk_before)) == []
    assert errors(with_fault(change, "0.0")) == ["malformed-binary"], "SDK 0 gets the newest rules"
    assert errors(with_fault(change, first_sdk)) == ["malformed-binary"]
    if is_fixable:
        assert result_of_one(bundled()).findings == ()
    else:
        with pytest.MonkeyPatch.context() as patch:  # cctools rightly refuses some of these too
            patch.setattr("conftest.check_with_apple_tools", lambda _: None)
            assert not packager.make_bundles(recipe=libs.recipe("osx-cpu", "liba.dylib")).ok


def test_only_the_releases_of_macos_that_check_refuse_a_file():
    def outcomes(path):
        systems = ("macos-14@x86_64", "macos-15@x86_64", "macos-26@x86_64")
        return [[finding.severity for finding in result_of_one(path, system=each).findings] for each in systems]

    assert outcomes(with_fault(without(LC_UUID), "14.0")) == [["warning"], ["error"], ["error"]]
    assert outcomes(with_fault(replacing(b"/two", b"/one"), "15.5")) == [["warning"], ["error"], ["warning"]]


def test_sdk_0_in_the_old_command_means_the_minimum_os():
    old_form = struct.pack("<4I", LC_VERSION_MIN_MACOSX, 16, 0x0A0900, 0)
    path = with_fault(replacing(b"/two", b"/one"), "0.0")
    rewrite(path, lambda commands: [old_form if kind(each) == LC_BUILD_VERSION else each for each in commands])
    assert errors(path) == []


@pytest.mark.real
@pytest.mark.parametrize(("jar", "platform"), [("openblas-osx", "osx-cpu"), ("sqlite", "osx-aarch64-cpu")])
def test_real_libraries_still_pass(jar, platform):
    assert packager.verify_load([pinned_file(jar)], platform=platform, static=True).ok


def test_a_dependency_with_a_fault_is_fixed_though_it_needs_no_other_edit():
    dylib("libb.dylib", sdk="0.0", rpaths=["@loader_path", "@loader_path"], flags=["-no_data_const"])
    dylib(needs={"@loader_path/libb.dylib": ["b"]})
    assert errors("in") == ["malformed-binary"]
    assert result_of_one(bundled()).findings == ()


def test_no_text_segment():
    assert errors(rewrite(dylib(), segment("__TEXT", segname=b"__CODE"))) == ["malformed-binary"]


def test_no_library_at_all():
    path = rewrite(dylib(sdk="15.4"), without(LC_LOAD_DYLIB))
    assert errors(path) == ["malformed-binary"]
    assert [need.name for need in read_library(bundled() / "liba.dylib").dependencies] == ["/usr/lib/libSystem.B.dylib"]


def test_a_misaligned_string_table_is_refused_by_macos_27():
    def misaligned(sdk):
        options = {"arch": "aarch64", "flags": ["-no_adhoc_codesign", "-no_data_const"]}
        return misalign_strings(dylib(needs={"/usr/lib/libz.1.dylib": ["z"]}, sdk=sdk, **options))

    assert errors(misaligned("26.0"), "macos-27") == ["bad-signature"]
    path = misaligned("27.0")
    assert errors(path, "macos-26") == ["bad-signature"]
    assert errors(path, "macos-27") == ["bad-signature", "malformed-binary"]
    mended = bundled(platform="osx-aarch64-cpu") / "liba.dylib"
    assert errors(mended, "macos-27") == []
    assert output_of(need("llvm-nm"), mended) == output_of(need("llvm-nm"), path)


def bindings(path):
    """Each symbol with its library, as llvm reads them from the bind opcodes and from the symbol table."""
    opcodes = output_of(need("llvm-objdump"), "--macho", "--bind", "--lazy-bind", path)
    symbols = output_of(need("llvm-nm"), "-m", "--undefined-only", path)
    return set(re.findall(r"(\w+) +(_\w+)$", opcodes, re.MULTILINE)), set(re.findall(r" (_\w+) \(from (\w+)", symbols))


@pytest.mark.parametrize("count", [3, 20])  # from 16 on, an ordinal has another opcode
def test_two_references_that_become_one_keep_every_binding(count):
    needs = {f"/opt/lib{number}.dylib": [f"f{number}"] for number in range(count)}
    path = dylib(needs=needs, sdk="15.0", flags=["-headerpad", "1000"], code="int (*pointer)(void) = f2;")
    write_edited(read_library(path), Edit(rename={"/opt/lib1.dylib": "/opt/lib0.dylib"}), Path("liba.dylib"))
    expected = {(f"lib{0 if number == 1 else number}", f"_f{number}") for number in range(count)}
    by_opcodes, by_symbols = bindings("liba.dylib")
    assert by_opcodes == expected == {(library, name) for name, library in by_symbols}
    assert len(read_library(Path("liba.dylib")).dependencies) == count  # with libSystem


@pytest.mark.real
def test_a_real_library_with_chained_fixups_is_renumbered():
    """Its first dependency is given the name of its second, and its SDK is raised."""
    path = libs.extracted(pinned_file("onnxruntime"), "osx-aarch64/libonnxruntime.dylib")
    sdk_15 = struct.pack("<I", 15 << 16)
    rewrite(path, lambda commands: [c[:16] + sdk_15 + c[20:] if kind(c) == LC_BUILD_VERSION else c for c in commands])
    original = read_library(path, "aarch64")
    assert struct.pack("<2I", macho_format.LC_DYLD_CHAINED_FIXUPS, 16) in original.path.read_bytes()[:8192]
    first, second = (need.name for need in original.dependencies[:2])
    write_edited(original, Edit(rename={first: second}), Path("edited.dylib"))
    edited = read_library(Path("edited.dylib"), "aarch64")
    assert len(edited.dependencies) == len(original.dependencies) - 1
    assert list(edited.imports) == [Import(each.name, each.library.replace(first, second)) for each in original.imports]


def test_a_plug_in_can_be_opened_and_not_linked():
    plug_in = rewrite(dylib("libb.dylib"), without(LC_ID_DYLIB), filetype=macho_format.MH_BUNDLE)
    assert errors(plug_in) == []
    assert errors(dylib(needs={"@loader_path/libb.dylib": ["b"]})) == ["malformed-binary"]


def test_a_library_can_forbid_dlopen():
    flags = unpack(MachHeader, dylib("libb.dylib").read_bytes()).flags | macho_format.MH_NO_DYNAMIC_ACCESS
    assert errors(rewrite(Path("in/libb.dylib"), flags=flags)) == ["no-dlopen"]
    assert errors(dylib(needs={"@loader_path/libb.dylib": ["b"]})) == []


def test_other_apple_platforms_and_arm64e():
    for_ios = struct.pack("<4I", macho_format.LC_VERSION_MIN_IPHONEOS, 16, 0x0C0000, 0x0C0000)
    path = rewrite(dylib(), lambda commands: [for_ios if kind(each) == LC_BUILD_VERSION else each for each in commands])
    assert codes(result_of_one(path, platform="osx-cpu")) == ["wrong-architecture"]
    path = rewrite(dylib(arch="aarch64"), cpusubtype=macho_format.CPU_SUBTYPE_ARM64E)
    assert codes(result_of_one(path, platform="osx-aarch64-cpu")) == ["wrong-architecture"]


def test_a_slice_that_does_not_start_on_a_page():
    thin = dylib().read_bytes()
    header = struct.pack(">7I", 0xCAFEBABE, 1, 0x1000007, 3, 64, len(thin), 6)
    Path("in/liba.dylib").write_bytes(header.ljust(64, b"\0") + thin)
    assert errors("in") == ["malformed-binary"]
    assert result_of_one(bundled()).findings == ()


@pytest.mark.parametrize(
    ("name", "rpath", "sdk", "is_found"),
    [
        ("/usr/lib/libssl.3.dylib", None, "14.0", False),
        ("/usr/lib/libpython2.7.dylib", None, "12.0", False),
        ("/usr/lib/libsqlite3.dylib", None, "14.0", True),
        ("/System/Library/Frameworks/Accelerate.framework/Versions/A/Accelerate", None, "14.0", True),
        ("/System/Library/Frameworks/Qt.framework/Qt", None, "14.0", False),
        ("@rpath/libswiftCore.dylib", "/usr/lib/swift", "14.0", True),
        ("@rpath/libother.dylib", "/usr/lib/swift", "14.0", False),
        ("@rpath/libc++.1.dylib", "/usr/lib", "14.0", True),
        ("@rpath/libc++.1.dylib", None, "14.0", False),
        ("@rpath/libc++.1.dylib", None, "13.3", True),
        ("/opt/local/lib/libz.1.dylib", None, "13.3", True),
        ("/Library/Frameworks/OpenCL.framework/OpenCL", None, "13.3", True),
    ],
)
def test_what_macos_itself_supplies(name, rpath, sdk, is_found):
    path = dylib(needs={name: ["x"]}, sdk=sdk, rpaths=[rpath] if rpath else [])
    assert [finding.code for finding in result_of_one(path).findings] == ([] if is_found else ["missing-dependency"])
    if is_found:
        assert result_of_one(bundled()).findings == ()


def test_a_package_s_own_copy_is_bundled_though_macos_has_one():
    dylib("libz.1.dylib")
    dylib(needs={"/opt/lib/libz.1.dylib": ["z"]}, sdk="13.0")
    assert codes(result_of_one("in"), "warning") == ["unreachable-dependency"]
    assert (bundled() / "libz.1.dylib").exists()


def test_a_flat_lookup_finds_the_jvm():
    assert result_of_one(dylib(loose=["JNI_GetCreatedJavaVMs"])).findings == ()
    assert errors(dylib(loose=["JNI_NoSuchThing"])) == ["missing-symbol"]


def test_a_newer_minimum_is_an_error_only_with_evidence():
    path = dylib(oldest="26.0", sdk="15.0")
    assert (errors(path, "macos-15"), codes(result_of_one(path, system="macos-15@x86_64"), "warning")) == (
        [],
        ["needs-newer-os"],
    )
    assert codes(result_of_one(path, min_os="15.0")) == ["needs-newer-os"]
    path = dylib(needs={LIBCXX: ["_ZNSt3__13pmr20get_default_resourceEv"]})
    assert (errors(path, "macos-13"), errors(path, "macos-14")) == (["needs-newer-os"], [])
    assert result_of_one(path).oldest_os[0].version == "14.0"
    path = dylib(needs={"/System/Library/Frameworks/MetalFX.framework/Versions/A/MetalFX": ["x"]})
    assert (errors(path, "macos-12"), errors(path, "macos-13")) == (["needs-newer-os"], [])


def test_the_second_opinion_notices_damage():
    path = Path("liba.dylib")
    write_edited(read_library(dylib()), Edit("@rpath/libb.dylib"), path)
    sound = path.read_bytes()
    path.write_bytes(sound.replace(b"libb.dylib", b"libc.dylib"))
    with pytest.raises(AssertionError, match="sigtool"):
        check_with_apple_tools(path)
    path.write_bytes(sound)
    rewrite(path, twice(LC_DYLD_INFO_ONLY))
    with pytest.raises(AssertionError, match="more than one"):
        check_with_apple_tools(path)
