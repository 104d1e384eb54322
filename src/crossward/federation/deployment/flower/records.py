"""Conversion between payloads and Flower's records, with as few copies of the arrays as possible."""

import ctypes
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from flwr.app import Array, ArrayRecord, RecordDict
from numpy.typing import NDArray

from crossward.federation.protocol.messages import Payload, parse_payload


def failure(reason: str) -> Payload:
    """The reply that stands for a site's failure. `reason` must be fixed text, since an exception may quote a note."""
    return Payload("failed", {"reason": reason})


def pack(payload: Payload) -> RecordDict:
    """The payload as records that share its memory. The header is sent as an array, since only arrays are chunked."""
    header = {"json": np.frombuffer(payload.header, np.uint8)}
    return RecordDict({"header": _view(header), "arrays": _view(payload.arrays)})


def unpack(records: RecordDict) -> Payload:
    """The payload in these records, which are emptied one array at a time. Raises if they are malformed."""
    header, arrays = records.array_records["header"]["json"].data, records.array_records["arrays"]
    return parse_payload(header, {name: _copy(arrays.pop(name)) for name in list(arrays)})


def release_memory() -> None:
    """Return to the operating system the memory that glibc keeps after messages are freed."""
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
