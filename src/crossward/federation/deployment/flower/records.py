"""Parcels as Flower's records, with as few copies of the arrays as can be."""

import ctypes
import json
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from flwr.app import Array, ArrayRecord, RecordDict
from numpy.typing import NDArray

from crossward.federation.protocol.messages import Payload


def failure(reason: str) -> Payload:
    """The reply of a site that has none. The reason is a fixed string, since an exception's text may quote a note."""
    return Payload("failed", {"reason": reason})


def pack(parcel: Payload) -> RecordDict:
    """Records that share the parcel's memory. The header goes as an array, since Flower sends only those in chunks."""
    header = {"json": np.frombuffer(parcel.header, np.uint8)}
    return RecordDict({"header": _view(header), "arrays": _view(parcel.arrays)})


def unpack(records: RecordDict) -> Payload:
    """The parcel, for which the records are emptied one array at a time. Anything malformed raises."""
    header, arrays = json.loads(records.array_records["header"]["json"].data), records.array_records["arrays"]
    if not isinstance(header["kind"], str) or not isinstance(header["facts"], dict):
        raise ValueError("not a parcel's header")
    return Payload(header["kind"], header["facts"], {name: _copy(arrays.pop(name)) for name in list(arrays)})


def release_memory() -> None:
    """Hand back to the system what glibc keeps of freed messages."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _view(arrays: Mapping[str, NDArray[Any]]) -> ArrayRecord:
    record = ArrayRecord()
    for name, array in arrays.items():
        record[name] = Array(dtype=array.dtype.str, shape=tuple(array.shape), stype="raw", data=b"")
        record[name].data = np.ravel(array).view(np.uint8).data  # type: ignore[assignment]
    return record


def _copy(record: Array) -> NDArray[Any]:
    return np.frombuffer(record.data, np.dtype(record.dtype)).reshape(record.shape).copy()
