"""Taking a state file apart, and packing it again with checksums that match."""

import hashlib
import io
import json
import zipfile

import numpy as np


def unpacked(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    return json.loads(members.pop("manifest.json")), members


def packed(manifest, members, compression=zipfile.ZIP_STORED):
    for entry in _entries(manifest):
        if isinstance(entry["member"], str) and entry["member"] in members:
            entry["sha256"] = hashlib.sha256(members[entry["member"]]).hexdigest()
    text = manifest if isinstance(manifest, bytes) else json.dumps(manifest).encode()
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", compression) as archive:
        for name, content in {**members, "manifest.json": text}.items():
            archive.writestr(name, content)
        archive.comment = hashlib.sha256(text).hexdigest().encode()
    return stream.getvalue()


def places(value):
    """Each (container, key) within a manifest."""
    if isinstance(value, dict | list):
        for key in list(value if isinstance(value, dict) else range(len(value))):
            yield value, key
            yield from places(value[key])


def _entries(manifest):
    return [within for within, key in places(manifest) if key == "member"]


def as_npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def header_only(shape, descr="<f8"):
    stream = io.BytesIO()
    header = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, header)
    return stream.getvalue()
