"""The workloads in other shapes and formats."""

from pathlib import Path

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import orc

_SPARK_VECTOR = pa.struct(
    {
        "type": pa.int8(),
        "size": pa.int32(),
        "indices": pa.list_(pa.int32()),
        "values": pa.list_(pa.float64()),
    }
)


def load(path: Path) -> tuple[list[str], list]:
    pairs = [line.split(b"\t") for line in path.read_bytes().splitlines()]
    return [orjson.loads(name) for name, _ in pairs], [orjson.loads(vector) for _, vector in pairs]


def write_json(path: Path, names: list[str], vectors: list) -> Path:
    records = zip(names, vectors, strict=True)
    path.write_bytes(b"".join(b"%b\t%b\n" % tuple(map(orjson.dumps, record)) for record in records))
    return path


def sorted_by_cluster(source: Path, path: Path) -> Path:
    lines = source.read_bytes().splitlines(keepends=True)
    path.write_bytes(
        b"".join(sorted(lines, key=lambda line: line[line.index(b"-") : line.index(b"\t")]))
    )
    return path


def small_files(source: Path, folder: Path, count: int) -> Path:
    folder.mkdir()
    lines = source.read_bytes().splitlines(keepends=True)
    for number in range(count):
        part = lines[number * len(lines) // count : (number + 1) * len(lines) // count]
        (folder / f"part-{number:05}").write_bytes(b"".join(part))
    return folder


def dense_formats(source: Path, folder: Path) -> dict[str, Path]:
    names, vectors = load(source)
    rows = [orjson.dumps(vector)[1:-1].decode() for vector in vectors]
    columns = [f"x{at}" for at in range(len(vectors[0]))]
    named = list(zip(names, rows, strict=True))
    table = (
        "id,"
        + ",".join(columns)
        + "\n"
        + "".join(f"{name},{row}\n" for name, row in zip(names, rows, strict=True))
    )
    texts = {
        "CSV": table,
        "CSV with semicolons, decimal commas and CRLF": table.replace(",", ";")
        .replace(".", ",")
        .replace("\n", "\r\n"),
        "CSV with quoted names": "".join(
            f'"p {name}",{row}\n' for name, row in zip(names, rows, strict=True)
        ),
        "runs of spaces": "".join(f"  {row.replace(',', '  ')}\n" for row in rows),
        "ARFF": _arff_header(columns) + "\n".join(rows),
        "JSON objects": "".join(
            f'{{"id": "{name}", "vector": [{row}]}}\n'
            for name, row in zip(names, rows, strict=True)
        ),
        "Hive text": "".join(f"{name},{row}\n" for name, row in named).replace(",", "\x01"),
        "CSV with a vector in a cell": "id,embedding\n"
        + "".join(f'{name},"[{row}]"\n' for name, row in named),
        "Spark's JSON vectors": "".join(
            f'{{"id":"{name}","features":{{"type":1,"values":[{row}]}}}}\n' for name, row in named
        ),
        "flat JSON": "".join(
            orjson.dumps({"id": name, **dict(zip(columns, vector, strict=True))}).decode() + "\n"
            for name, vector in zip(names, vectors, strict=True)
        ),
    }
    files = _written(texts, folder / "dense")
    matrix = np.array(vectors)
    np.save(files.setdefault(".npy", folder / "points.npy"), matrix)
    arrow = pa.table({"id": names, **dict(zip(columns, matrix.T, strict=True))})
    pq.write_table(arrow, files.setdefault("Parquet", folder / "points.parquet"))
    orc.write_table(arrow, files.setdefault("ORC", folder / "points.orc"))
    features = [{"type": 1, "size": None, "indices": None, "values": row} for row in vectors]
    pq.write_table(
        pa.table({"id": names, "features": pa.array(features, _SPARK_VECTOR)}),
        files.setdefault("Spark's Parquet vectors", folder / "vectors.parquet"),
    )
    for suffix, codec in ((".zst", "zstd"), (".lz4", "lz4")):
        path = files[f"JSON in {suffix}"] = folder / f"points{suffix}"
        with pa.CompressedOutputStream(path, codec) as file:
            file.write(source.read_bytes())
    return files


def sparse_formats(source: Path, folder: Path) -> dict[str, Path]:
    vectors = load(source)[1]
    entries = [list(zip(vector["indices"], vector["values"], strict=True)) for vector in vectors]
    header = _arff_header([f"x{at}" for at in range(vectors[0]["size"])])
    texts = {
        "libsvm": "".join(
            "0 " + " ".join(f"{at + 1}:{value}" for at, value in row) + "\n" for row in entries
        ),
        "sparse ARFF": header
        + "".join("{" + ",".join(f"{at} {value}" for at, value in row) + "}\n" for row in entries),
    }
    return _written(texts, folder / "sparse")


def places(folder: Path, count: int, seed: int) -> tuple[Path, Path]:
    """Towns all over the Earth, as latitude and longitude, and the same as km in space."""
    rng = np.random.default_rng(seed)
    space = rng.normal(size=(2_000, 3))
    space = (space / np.linalg.norm(space, axis=1)[:, None])[rng.integers(2_000, size=count)]
    space += rng.normal(scale=0.001, size=space.shape)
    x, y, z = (space / np.linalg.norm(space, axis=1)[:, None]).T
    angles = np.degrees(np.column_stack([np.arcsin(z), np.arctan2(y, x)])).round(5)
    names, in_km = [f"p{at}" for at in range(count)], (6371 * np.column_stack([x, y, z])).round(3)
    return (
        write_json(folder / "angles", names, angles.tolist()),
        write_json(folder / "space", names, in_km.tolist()),
    )


def _words(rng: np.random.Generator) -> np.ndarray:
    letters = np.array(list("etaoinshrdlucmfwypvbgké"))
    return np.array(
        ["".join(rng.choice(letters, rng.integers(2, 11))) for _ in range(300_000)], dtype=object
    )


def long_documents(path: Path, count: int, seed: int) -> Path:
    """On 30 topics, with about 4,000 different words among the 10,000 of each."""
    words = _words(rng := np.random.default_rng(seed))
    with path.open("wb") as file:
        for number in range(count):
            ranks = rng.zipf(1.15, 10_000) % len(words)
            ranks[:3000] += 1000 + 7000 * (number % 30)
            file.write(
                orjson.dumps({"id": number, "text": " ".join(words[ranks % len(words)])}) + b"\n"
            )
    return path


def chinese(path: Path, seed: int) -> Path:
    characters = (0x4E00 + np.random.default_rng(seed).zipf(1.2, 20_000_000) % 6000).astype("<u4")
    characters[::20] = 0x3002
    path.write_text(characters.tobytes().decode("utf-32-le"), encoding="utf-8")
    return path


def documents(path: Path, count: int, seed: int) -> Path:
    """Sentences of made-up words with Zipf's frequencies, about 50 words to a document."""
    words = _words(rng := np.random.default_rng(seed))
    with path.open("wb") as file:
        for number in range(count):
            sentences = (words[rng.zipf(1.15, rng.integers(5, 28)) % len(words)] for _ in range(3))
            text = " ".join(" ".join(sentence).capitalize() + "." for sentence in sentences)
            file.write(orjson.dumps({"id": f"doc-{number}", "text": text}) + b"\n")
    return path


def mapper_output(path: Path, mappers: int, seed: int) -> Path:
    """What mappers would emit for `blobs`: each its own estimate of the same 1,000 canopies."""
    rng = np.random.default_rng(seed)
    centers = rng.uniform(-20, 20, (1_000, 16))
    with path.open("wb") as file:
        for mapper in range(mappers):
            found = rng.permutation(centers) + rng.normal(scale=0.03, size=centers.shape)
            radii = rng.normal(1, 0.02, centers.shape)
            for at, (center, radius) in enumerate(zip(found.tolist(), radii.tolist(), strict=True)):
                canopy = {
                    "order": f"{mapper:08}-{0:016}-{at:09}",
                    "n": 1000,
                    "center": center,
                    "radius": radius,
                }
                file.write(b'"centroid"\t%b\n' % orjson.dumps(canopy))
    return path


def _arff_header(columns: list[str]) -> str:
    return (
        "@relation points\n"
        + "".join(f"@attribute {name} numeric\n" for name in columns)
        + "@data\n"
    )


def _written(texts: dict[str, str], stem: Path) -> dict[str, Path]:
    files = {name: stem.with_suffix(f".{number}") for number, name in enumerate(texts)}
    for name, text in texts.items():
        files[name].write_bytes(text.encode())
    return files
