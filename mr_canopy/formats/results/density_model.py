"""`density-model.json`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson

from mr_canopy.core.density import DensityModel, Nominal
from mr_canopy.errors import DataError
from mr_canopy.formats.results.manifest import check_version, versioned

MODEL_NAME = "density-model.json"


class StoredModel(NamedTuple):
    model: DensityModel
    columns: Sequence[str] | None  # the name of each attribute, if the input had columns
    settings: dict[str, Any]
    terms: Sequence[str] | None = None  # what each dimension stands for, if the points are texts

    def encode(self, log_likelihood: float, sources: Sequence[str]) -> bytes:
        model = self.model
        content = {
            "clusters": model.clusters,
            "columns": self.columns,
            "settings": self.settings,
            "priors": model.priors.tolist(),
            "attributes": list(map(self._attributes, range(len(model.clusters)))),
            "logLikelihood": log_likelihood,
        }
        return versioned(content | ({"terms": self.terms} if self.terms else {}), sources)

    def _attributes(self, cluster: int) -> list[dict[str, Any]]:
        """One cluster's distributions, in the order of the columns."""
        model = self.model
        moments = zip(
            model.means[cluster].tolist(), model.deviations[cluster].tolist(), strict=True
        )
        normals = ({"mean": mean, "stdDev": deviation} for mean, deviation in moments)
        if not self.columns:
            return list(normals)
        nominals = {
            name: {"counts": dict(zip(values, counts[cluster].tolist(), strict=True))}
            for name, (values, counts) in model.nominal.items()
        }
        return [nominals.get(name) or next(normals) for name in self.columns]

    @classmethod
    def decode(cls, text: bytes) -> "StoredModel":
        try:
            content = orjson.loads(text)
            check_version(content["formatVersion"])
            model = _model(content)
            terms = list(map(str, content.get("terms", ()))) or None
            stored = cls(model, content["columns"], dict(content["settings"]), terms)
        except DataError:
            raise
        except (ValueError, TypeError, LookupError, AttributeError):
            raise DataError("it is not a density model, or is damaged") from None
        counts = [nominal_counts for _, nominal_counts in model.nominal.values()]
        for part in (model.priors, model.deviations, *counts):
            if part.shape[:1] != model.means.shape[:1] or not (part > 0).all():
                raise DataError(
                    "the model is damaged: every cluster needs a positive prior, "
                    "and positive deviations and counts"
                )
        return stored


def _model(content: dict[str, Any]) -> DensityModel:
    clusters = content["attributes"]
    if len(content["clusters"]) != len(clusters):
        raise ValueError
    numeric = [at for at, attribute in enumerate(clusters[0]) if "counts" not in attribute]
    means, deviations = (
        np.array([[cluster[at][field] for at in numeric] for cluster in clusters], dtype=float)
        for field in ("mean", "stdDev")
    )
    if not np.isfinite(means).all():
        raise ValueError
    nominal = {}
    for at, attribute in enumerate(clusters[0]):
        if "counts" in attribute:
            values = list(attribute["counts"])
            counts = [[cluster[at]["counts"][value] for value in values] for cluster in clusters]
            nominal[content["columns"][at]] = Nominal(values, np.array(counts, dtype=float))
    return DensityModel(
        content["clusters"], np.array(content["priors"], dtype=float), means, deviations, nominal
    )
