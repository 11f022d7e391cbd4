"""Take the objects that a confined process has written into the real repository. Each is checked against its name."""

import hashlib
import os
import re
import shutil
import subprocess
import zlib
from collections.abc import Iterator
from typing import IO

from gitteam.git.layout import flush
from gitteam.git.repo import Repo
from gitteam.sandbox.untrusted import UntrustedFolder

_LOOSE = re.compile(r"objects/([0-9a-f]{2})/([0-9a-f]{38}|[0-9a-f]{62})")
_PACK = re.compile(r"objects/pack/pack-[0-9a-f]+\.pack")
_LFS = re.compile(r"lfs/objects/[0-9a-f]{2}/[0-9a-f]{2}/([0-9a-f]{64})")
_CHUNK = 1 << 20


def take_objects(repo: Repo, private: UntrustedFolder, taken: set[str]) -> None:
    """Copy what is not in `taken`, and add it there. An object that the repository has is never replaced."""
    algorithm = repo.config.get("extensions.objectformat", "sha1")
    for path in {*private.files_under("objects", 2), *private.files_under("lfs/objects", 3)} - taken:
        if not os.path.exists(real := f"{repo.common_dir}/{path}"):
            try:
                file = private.open(path)
            except OSError:
                continue
            with file:
                if loose := _LOOSE.fullmatch(path):
                    _copy_if_whole(file, real, algorithm, loose[1] + loose[2], is_compressed=True)
                elif large := _LFS.fullmatch(path):
                    _copy_if_whole(file, real, "sha256", large[1], is_compressed=False)
                elif _PACK.fullmatch(path):
                    argv = ["git", "-C", repo.git.directory, "unpack-objects", "-q"]
                    subprocess.run(argv, env=repo.git.env, stdin=file, capture_output=True, check=False)
        taken.add(path)


def _copy_if_whole(file: IO[bytes], real: str, algorithm: str, name: str, *, is_compressed: bool) -> None:
    """Copy an object if its content fits its name. The copy is what is checked, since the original can change."""
    os.makedirs(os.path.dirname(real), exist_ok=True)
    # Git's own clean-up knows this prefix.
    draft = f"{os.path.dirname(real)}/tmp_obj_{os.urandom(6).hex()}"
    try:
        with open(os.open(draft, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o444), "w+b") as copy:
            shutil.copyfileobj(file, copy)
            copy.seek(0)
            digest = hashlib.new(algorithm)
            for chunk in _inflated(copy) if is_compressed else iter(lambda: copy.read(_CHUNK), b""):
                digest.update(chunk)
        if digest.hexdigest() == name:
            flush(draft)
            os.replace(draft, real)
    except zlib.error:
        return
    finally:
        if os.path.exists(draft):
            os.remove(draft)


def _inflated(file: IO[bytes]) -> Iterator[bytes]:
    stream = zlib.decompressobj()
    while not stream.eof:
        data = stream.unconsumed_tail or file.read(_CHUNK)
        if not (chunk := stream.decompress(data, _CHUNK)) and not data:
            raise zlib.error("it is cut short")
        yield chunk
    if stream.unused_data or file.read(1):
        raise zlib.error("something follows it")
