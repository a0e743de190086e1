"""SetFit behind plain FastAPI, as the peer of `metacl serve`. It prints its address when ready.

python -m benchmarks.setfit_server FOLDER
"""

import sys

from fastapi import FastAPI
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from setfit import SetFitModel

from metacl.serving import listen, run, url_of


class Query(BaseModel):
    inputs: list[str]


if __name__ == "__main__":
    model, app = SetFitModel.from_pretrained(sys.argv[1], device="cpu"), FastAPI()
    labels = model.model_head.classes_.tolist()

    @app.post("/predict")
    def predict(query: Query) -> JSONResponse:
        rows = model.predict_proba(query.inputs, as_numpy=True, show_progress_bar=False).tolist()
        rankings = (sorted(zip(row, labels, strict=True), reverse=True) for row in rows)
        return JSONResponse([[{"label": label, "score": p} for p, label in r] for r in rankings])

    with listen("127.0.0.1", 0) as listener:
        print(url_of(listener), flush=True)
        run(app, listener)
