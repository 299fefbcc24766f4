"""Formats that we do not read, so that each can be refused by its name."""

_CONVERT = "save it as Parquet, CSV or .npy"
_BY_START = {
    b"\xd0\xcf\x11\xe0": "a workbook; save the sheet as CSV",
    b"%%MatrixMarket": "Matrix Market; save it as libsvm or .npy",
    b"%PDF-": "PDF; extract its text first",
    b"7z\xbc\xaf": "a 7z archive; unpack it",
    **{
        start: f"{name}; {_CONVERT}"
        for start, name in {
            b"Obj\x01": "Avro",
            b"ARROW1\0": "Arrow or Feather",
            b"\x89HDF": "HDF5",
            b"CDF\x01": "NetCDF",
            b"RCF\x01": "Hive's RCFile",
            b"SQLite format": "an SQLite database",
            b"MATLAB 5": "a MATLAB file",
            b"<stata_dta>": "a Stata file",
            b"$FL2@": "an SPSS file",
            b"\x80\x04\x95": "a pickle, which could run code",
            b"\x80\x05\x95": "a pickle, which could run code",
        }.items()
    },
}
_BY_SUFFIX = {
    "npz": "an .npz archive; save one matrix as .npy or, if it is sparse, as libsvm",
    **dict.fromkeys(("xlsx", "xlsm", "ods"), "a workbook; save the sheet as CSV"),
    "tar": "a tar archive; unpack it",
    **{
        suffix: f"in the .{suffix} format; {_CONVERT}"
        for suffix in (
            *("fvecs", "ivecs", "bvecs", "fbin", "u8bin", "safetensors", "pt", "tfrecord"),
            *("pkl", "pickle", "rds", "rda", "rdata", "sas7bdat"),
        )
    },
}


def foreign_format(head: bytes, suffix: str) -> str | None:
    """If such a file is in one of those formats, its name and what to do about it."""
    known = next((what for start, what in _BY_START.items() if head.startswith(start)), None)
    if head.startswith(b"PK\x03\x04"):
        known = "a zip archive or a workbook; unpack it, or save the sheet as CSV"
    return _BY_SUFFIX.get(suffix, known)
