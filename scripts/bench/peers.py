"""Plain scikit-learn scripts that do the work of `kmeans` and `vectorize`.

peers.py kmeans POINTS CLUSTERS_PART
peers.py vectorize DOCUMENTS OUT
"""

import json
import sys


def kmeans(source: str, clusters: str) -> None:
    import numpy as np
    from sklearn.cluster import KMeans

    with open(source) as lines:
        points = np.array([json.loads(line.partition("\t")[2]) for line in lines])
    with open(clusters) as lines:
        centers = np.array([json.loads(line.partition("\t")[2])["center"] for line in lines])
    fitted = KMeans(len(centers), init=centers, n_init=1, max_iter=10, tol=0).fit(points)
    print(fitted.n_iter_, fitted.inertia_)


def vectorize(source: str, target: str) -> None:
    import orjson
    from sklearn.feature_extraction.text import TfidfVectorizer

    with open(source, "rb") as lines:
        documents = [orjson.loads(line) for line in lines]
    matrix = TfidfVectorizer(min_df=2).fit_transform(document["text"] for document in documents)
    with open(target, "wb") as out:
        for document, start, stop in zip(documents, matrix.indptr, matrix.indptr[1:], strict=False):
            vector = {
                "size": matrix.shape[1],
                "indices": matrix.indices[start:stop],
                "values": matrix.data[start:stop],
            }
            out.write(
                orjson.dumps(document["id"])
                + b"\t"
                + orjson.dumps(vector, option=orjson.OPT_SERIALIZE_NUMPY)
                + b"\n"
            )


if __name__ == "__main__":
    {"kmeans": kmeans, "vectorize": vectorize}[sys.argv[1]](*sys.argv[2:])
