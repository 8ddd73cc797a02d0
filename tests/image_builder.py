"""Images for the tests: Debian's own packages and JRE as a base, and the service of examples/service on it."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import tarfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from helpers import need, output_of
from jvms import maven
from packager.files import cache, disk
from packager.sources import debian

SERVICE = Path(__file__).parents[1] / "examples/service"
JAVA_HOME = "/usr/lib/jvm/java-17-openjdk-amd64"
ENVIRONMENT = {"PATH": f"{JAVA_HOME}/bin:/usr/bin:/bin", "JAVA_HOME": JAVA_HOME, "OPT_OUT_TRACKING": "true"}
LIBRARIES = "usr/lib/x86_64-linux-gnu"
PACKAGES = [
    "base-files",
    "openjdk-17-jre-headless",
    "libc6",
    "libgcc-s1",
    "libstdc++6",
    "zlib1g",
    "libgomp1",
    "liblcms2-2",
    "libjpeg62-turbo",
    "libfontconfig1",
    "fontconfig-config",
    "fonts-dejavu-core",
    "libfreetype6",
    "libpng16-16",
    "libbrotli1",
    "libexpat1",
    "libharfbuzz0b",
    "libglib2.0-0",
    "libpcre2-8-0",
    "libgraphite2-3",
]


@contextmanager
def kept(name, *inputs):
    """Yields a folder in the tests' cache, and whether it must still be made."""
    folder = cache.root() / "for-tests" / f"{name}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]}"
    with disk.locked(cache.lock_for(folder)):
        is_new = not (folder / "done").exists()
        if is_new:
            disk.remove(folder)
            folder.mkdir(parents=True)
        yield folder, is_new
        (folder / "done").touch()


def base():
    """A folder with `root`, the same as `layer.tar`, and as `base.tar`, an image that umoci and skopeo made."""
    with kept("base", PACKAGES) as (folder, is_new):
        if is_new:
            root = folder / "root"
            debian.unpack(debian.Packages(suite="bookworm", architecture="amd64", names=tuple(PACKAGES)), root)
            (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/home/app:/bin/sh\n")
            (root / "tmp").chmod(0o1777)
            (root / JAVA_HOME[1:] / "lib/server/classes.jsa").unlink(missing_ok=True)
            output_of("/sbin/ldconfig", "-X", "-r", root)
            (folder / "layer.tar").write_bytes(tar_of(root))
            settings = [f"--config.env={name}={value}" for name, value in ENVIRONMENT.items()]
            for step in (
                ["init", "--layout=oci"],
                ["new", "--image=oci:base"],
                ["raw", "add-layer", "--image=oci:base", "layer.tar"],
                ["config", "--image=oci:base", *settings],
            ):
                output_of(need("umoci"), *step, cwd=folder)
            output_of(need("skopeo"), "copy", "oci:oci:base", "docker-archive:base.tar:base:1", cwd=folder)
    return folder


def service():
    """Its `target` folder, with Spring Boot's `service.jar` and Jib's `jib-image.tar`."""
    sources = [(name, (SERVICE / name).read_bytes()) for name in disk.walk(SERVICE) if name.endswith((".xml", ".java"))]
    base_image = base() / "base.tar"
    with kept("service", PACKAGES, sources) as (folder, is_new):
        if is_new:
            shutil.copytree(SERVICE, folder, dirs_exist_ok=True)
            options = [f"-Djib.from.image=tar://{base_image}", f"-Djib.baseImageCache={folder / 'jib'}"]
            maven(
                "package", "jib:buildTar", "-DwithoutPlugin", "-Djib.disableUpdateChecks=true", *options, folder=folder
            )
    return folder / "target"


def tools():
    """A layer with Debian's shells, and the programs that start scripts use."""
    names = ("dash", "bash", "coreutils", "tini", "libtinfo6", "libselinux1", "libacl1", "libattr1", "libpcre2-8-0")
    with kept("tools", names) as (folder, is_new):
        if is_new:
            debian.unpack(debian.Packages(suite="bookworm", architecture="amd64", names=names), folder / "root")
            shutil.rmtree(folder / "root/usr/share")
            (folder / "layer.tar").write_bytes(tar_of(folder / "root"))
    return folder / "layer.tar"


def small_base(jdk, modules):
    """A layer with glibc, and a runtime in /opt/java that jlink makes of these modules."""
    with kept("small", jdk, modules) as (folder, is_new):
        if is_new:
            names = ("libc6", "libgcc-s1", "libstdc++6", "zlib1g")
            debian.unpack(debian.Packages(suite="bookworm", architecture="amd64", names=names), folder / "root")
            shutil.rmtree(folder / "root" / LIBRARIES / "gconv")
            output_of(jdk / "bin/jlink", "--add-modules", modules, "--output", folder / "root/opt/java")
            files = {name: Folder(0o755) for name in ("proc", "dev", "sys")} | {"tmp": Folder(0o1777)}
            files["etc/passwd"] = b"root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/home/app:/bin/sh\n"
            (folder / "layer.tar").write_bytes(tar_of(folder / "root", files))
            shutil.rmtree(folder / "root")
    return folder / "layer.tar"


class Owned(NamedTuple):
    """A file's bytes or path, or None for a folder, with its mode and its owner."""

    content: object
    mode: int
    user: int = 0


def script(text, interpreter="/bin/sh"):
    return Owned(f"#!{interpreter}\n{text}\n".encode(), 0o755)


class Link(str):
    """A symbolic link's target."""


class Folder(int):
    """A folder's mode."""


def tar_of(folder=None, files=None):
    """A value of `files` is a file's bytes or path, a Link, a Folder or Owned."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        if folder:
            archive.add(folder, ".")
        for name, value in (files or {}).items():
            entry, data = tarfile.TarInfo(name), value
            if isinstance(value, Owned):
                data, entry.mode, entry.uid = Folder(value.mode) if value.content is None else value.content, *value[1:]
            if isinstance(data, Link):
                entry.type, entry.linkname = tarfile.SYMTYPE, data
            elif isinstance(data, Folder):
                entry.type, entry.mode = tarfile.DIRTYPE, data
            else:
                content = data.read_bytes() if isinstance(data, Path) else data
                entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content) if entry.isreg() else None)
    return buffer.getvalue()


def without(*paths):
    """The files of a layer that removes these."""
    return {str(Path(path).with_name(f".wh.{Path(path).name}")): b"" for path in paths}


def image(name, *layers, on=None, env=None, architecture="amd64", **settings):
    """An OCI folder. A layer is a tar's path or the `files` of one. The base comes first, unless `on` replaces it."""
    blobs = Path(name, "blobs/sha256")
    blobs.mkdir(parents=True)

    def blob(content):
        data = content if isinstance(content, bytes | Path) else json.dumps(content).encode()
        digest = hashlib.sha256(data if isinstance(data, bytes) else bytes(data)).hexdigest()
        if isinstance(data, bytes):
            (blobs / digest).write_bytes(data)
        else:
            disk.link_or_copy(data, blobs / digest)
        return {"digest": f"sha256:{digest}"}

    tars = [tar_of(files=each) if isinstance(each, dict) else each for each in (on or base() / "layer.tar", *layers)]
    settings["Env"] = [f"{key}={value}" for key, value in (({} if on else ENVIRONMENT) | (env or {})).items()]
    config = blob({"os": "linux", "architecture": architecture, "config": settings})
    Path(name, "index.json").write_text(
        json.dumps({"manifests": [blob({"config": config, "layers": list(map(blob, tars))})]})
    )
    Path(name, "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    return Path(name)


def run_in(root, *command, hardened=False, env=None, user=None, read_only=False, mount=()):
    """What really happens in an unpacked image. It uses chroot, and none of the tool's own sandbox."""
    if hardened:
        user, read_only, mount = "54321:54321", True, ["/tmp:noexec", "/dev/shm:noexec"]
    steps = [
        "mount --bind $R $R",
        "mount -t proc none $R/proc",
        "mount --rbind /dev $R/dev",
        "mount --rbind /sys $R/sys",
    ]
    for path, _, option in (each.partition(":") for each in mount):
        steps += [f"mkdir -p $R{path}", f"mount -t tmpfs -o {option or 'rw'},mode=1777 none $R{path}"]
    steps += ["mount -o remount,bind,ro $R"] if read_only else []
    variables = ENVIRONMENT | {"HOME": "/" if user else "/root"} | (env or {})
    isolated = [need("unshare"), "--mount", "--net", "sh", "-ec", f'R=$0; {"; ".join(steps)}; exec "$@"']
    entering = ["env", "-i", *(f"{key}={value}" for key, value in variables.items())]
    entering += [shutil.which("chroot", path=f"{os.defpath}:/usr/sbin"), *([f"--userspec={user}"] if user else [])]
    words = [*isolated, Path(root).absolute(), *entering, root, *command]
    return subprocess.run(words, capture_output=True, text=True, check=False)


def unpacked(*layers):
    """The root folder that these layers add up to, if they have no whiteouts."""
    Path("root").mkdir()
    for layer in layers:
        data = layer.read_bytes() if isinstance(layer, Path) else tar_of(files=layer)
        subprocess.run(["tar", "-xpC", "root", "--numeric-owner", "--keep-directory-symlink"], input=data, check=True)
    return Path("root")


def arm_root():
    """A root folder with Debian's JRE for aarch64."""
    root = shutil.copytree(debian.install("jvm-linux-aarch64"), Path("arm").absolute(), symlinks=True)
    (root / "tmp").mkdir(exist_ok=True)
    (root / "tmp").chmod(0o1777)
    return root
