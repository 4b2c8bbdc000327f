"""Ordinary work for pandas: building, grouping, joining and sorting frames."""

import time

start = time.perf_counter()

import numpy as np  # type: ignore  # noqa: E402
import pandas as pd  # type: ignore  # noqa: E402

random = np.random.default_rng(1)
for _ in range(6):
    frame = pd.DataFrame({"key": random.integers(0, 5000, 200_000), "x": random.random(200_000)})
    frame["name"] = "item" + frame["key"].astype(str)
    means = frame.groupby("name", as_index=False)["x"].mean()
    frame.merge(means, on="name").sort_values("x_x").head(20_000).to_csv()
print("measured:", time.perf_counter() - start)
