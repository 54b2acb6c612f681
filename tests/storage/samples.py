"""The sample files of the released format versions."""

import tarfile

from scripts.format_samples import ARCHIVES


def unpack_samples(version, folder):
    with tarfile.open(ARCHIVES / f"version-{version}.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(archive.extractfile(member).read())
