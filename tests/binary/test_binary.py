"""Reading and editing, checked with llvm's tools and pefile, which share no code with ours."""

import hashlib
import re
import struct
import tracemalloc
from functools import cache

import pefile
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import libs
from helpers import codes, need, output_of, result_of_one
from packager.binary import Edit, Import, read_library, write_edited
from packager.errors import PackagerError


def edited(path, edit, arch="x86_64"):
    target = path.parent / "edited" / path.name
    target.parent.mkdir()
    write_edited(read_library(path, arch), edit, target)
    return target


def assert_signature_covers(path):
    """Recomputes the page hashes from the offsets that llvm-objdump reports."""
    headers = output_of(need("llvm-objdump"), "--macho", "--private-headers", path)
    start, size = map(int, re.search(r"(?s)CODE_SIGNATURE.*?dataoff (\d+)\s+datasize (\d+)", headers).groups())
    data = path.read_bytes()
    assert start % 16 == 0
    assert start + size == len(data)
    pages = b"".join(hashlib.sha256(data[at : min(at + 4096, start)]).digest() for at in range(0, start, 4096))
    directory = data[start + struct.unpack_from(">I", data, start + 16)[0] :]
    assert directory[:4] == bytes.fromhex("fade0c02")
    assert directory[struct.unpack_from(">I", directory, 16)[0] :] == pages
    return headers


@pytest.mark.parametrize("page", [4096, 0x200000])
def test_elf_edit(tmp_path, page):
    flags = ["-rpath=/build", "--enable-new-dtags", "-z", f"max-page-size={page}"]
    path = libs.build("linux", tmp_path / "liba.so", ["a"], {"/build/libb.so": ["b@V1"]}, flags=flags)
    target = edited(path, Edit("libnew.so", ("$ORIGIN",), {"/build/libb.so": "libb.so"}, (Import("", "libc.so.6"),)))
    text = output_of(need("llvm-readelf"), "--dynamic", "--version-info", "--segments", target)
    assert re.findall(r"\((NEEDED|SONAME|RPATH|RUNPATH)\).*\[(.*)\]", text) == [
        ("NEEDED", "libb.so"), ("NEEDED", "libc.so.6"), ("SONAME", "libnew.so"), ("RPATH", "$ORIGIN"),
    ]  # fmt: skip
    assert "File: libb.so" in text
    for offset, address, align in re.findall(r"LOAD +(\w+) (\w+).* (\w+)$", text, re.MULTILINE):
        assert (int(offset, 16) - int(address, 16)) % int(align, 16) == 0


def test_elf_without_section_headers(tmp_path):
    path = libs.build("linux", tmp_path / "liba.so", ["a", "b"], loose=["c"], flags=["--hash-style=gnu"])
    output_of(need("llvm-objcopy"), "--strip-sections", path)
    library = read_library(path)
    assert (library.exports, library.imports) == ({"a", "b"}, (Import("c"),))


def test_pe_edit_merges_the_manifest(tmp_path):
    path = libs.build("win", tmp_path / "a.dll", ["a"], {"b.dll": ["b"]}, flags=libs.with_manifest("old.dll"))
    image = pefile.PE(edited(path, Edit(link=(Import("c", "c.dll"),), siblings=("b.dll", "c&d.dll"))))
    assert [(e.dll, e.imports[0].name) for e in image.DIRECTORY_ENTRY_IMPORT] == [(b"c.dll", b"c"), (b"b.dll", b"b")]
    (kind,) = image.DIRECTORY_ENTRY_RESOURCE.entries
    entry = kind.directory.entries[0].directory.entries[0].data.struct
    assert (kind.id, kind.directory.entries[0].id) == (24, 2)
    files = re.findall(rb'name="(.*?)"', image.get_data(entry.OffsetToData, entry.Size))
    assert files == [b"old.dll", b"b.dll", b"c&amp;d.dll"]


def test_pe_edit_with_a_full_section_table(tmp_path):
    path = libs.build("win", tmp_path / "a.dll", ["a"])
    before = pefile.PE(data=path.read_bytes())
    before.OPTIONAL_HEADER.SizeOfHeaders = before.sections[-1].get_file_offset() + 40
    before.write(path)
    after = pefile.PE(edited(path, Edit(siblings=("b.dll",))))
    assert [s.get_data() for s in after.sections[:-1]] == [s.get_data() for s in before.sections]
    assert after.sections[-1].get_file_offset() + 40 <= after.OPTIONAL_HEADER.SizeOfHeaders


def test_pe_names_and_tables_of_any_size(tmp_path):
    names = [f"f{n}" for n in range(9000)] + ["long" * 300]
    assert set(names) <= read_library(libs.build("win", tmp_path / "a.dll", names)).exports


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
def test_macho_edit_and_signature(tmp_path, arch):
    path = libs.build("osx", tmp_path / "a.dylib", ["a"], {"/b/libb.dylib": ["b"]}, arch=arch, flags=["-rpath", "/b"])
    edit = Edit("@rpath/a.dylib", ("@loader_path",), {"/b/libb.dylib": "@loader_path/libb.dylib"}, (Import("", "/c"),))
    target = edited(path, edit, arch)
    headers = assert_signature_covers(target)
    assert re.findall(r"(?:name|path) (\S+) \(", headers) == [
"@rpath/a.dylib", "/usr/lib/libSystem.B.dylib", "@loader_path/libb.dylib", "/c", "@loader_path",
]  # fmt: skip
    assert edited(target, Edit(edit.soname, edit.rpath), arch).read_bytes() == target.read_bytes()


def test_macho_without_header_room(tmp_path):
    path = libs.build("osx", tmp_path / "a.dylib", ["a"])
    with pytest.raises(PackagerError, match=r"a\.dylib cannot be relocated.*headerpad"):
        edited(path, Edit("x" * 5000))


@cache
def sample(os):
    reference = "@rpath/libb.dylib" if os == "osx" else libs.NAMES[os].format("b")
    flags = libs.with_manifest("b.dll") if os == "win" else []
    versioned = "@V1" * (os == "linux")
    exports = ["a" + versioned, "ab", *(["c=b.b"] if os == "win" else [])]
    path = libs.build(os, libs.WORK / os / "sample", exports, {reference: ["b" + versioned]}, flags=flags)
    return path.read_bytes()


WORDS = st.sampled_from([b"\0" * 4, b"\xff" * 4, b"\xff\xff\xff\x7f", b"\0\0\0\x80", b"\1\0\0\0"])


@pytest.mark.slow
@pytest.mark.parametrize("os", libs.NAMES)
@settings(max_examples=400, deadline=5000, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_corrupt_binaries_give_a_result(tmp_path, os, data):
    content = bytearray(sample(os))
    meaningful = [at for at, byte in enumerate(content) if byte and byte != 0xCC]
    for at in data.draw(st.lists(st.sampled_from(meaningful), min_size=1, max_size=6)):
        patch = data.draw(WORDS | st.binary(min_size=1, max_size=4))
        content[at : at + len(patch)] = patch
    path = tmp_path / libs.NAMES[os].format("a")
    path.write_bytes(content)
    tracemalloc.start()
    try:
        result = result_of_one(path, platform=os)
        assert tracemalloc.get_traced_memory()[1] < 64 << 20
    finally:
        tracemalloc.stop()
    assert all(finding.file and finding.message and finding.fix for finding in result.findings)


@pytest.mark.parametrize("os", libs.NAMES)
@settings(max_examples=60, deadline=5000, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
@given(share=st.floats(0, 0.999))
def test_truncated_binaries_are_malformed(tmp_path, os, share):
    path = tmp_path / libs.NAMES[os].format("a")
    path.write_bytes(sample(os)[: int(len(sample(os)) * share)])
    assert codes(result_of_one(path, platform=os)) == ["malformed-binary"]
