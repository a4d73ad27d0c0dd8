"""Classify a table with text columns and missing cells, save the model, and load it again.

Needs pandas.
"""

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

import conjugrad as cg

rng, n = np.random.default_rng(0), 2000
pumps = pd.DataFrame(
    {
        "hours": rng.uniform(0, 40_000, n),
        "vibration": rng.lognormal(0, 0.5, n),
        "fluid": rng.choice(["water", "oil", "slurry"], n),
        "seal": rng.choice(["rubber", "ceramic"], n),
    }
)
is_abraded = (pumps.fluid == "slurry") & (pumps.seal == "rubber")
wear = pumps.hours / 20_000 * pumps.vibration + 1.5 * is_abraded + rng.normal(0, 0.15, n)
state = np.where(wear > 1.5, "worn", "sound")
pumps = pumps.mask(rng.random(pumps.shape) < 0.05)  # one cell in twenty goes missing

X, X_test, y, y_test = train_test_split(pumps, state, random_state=0)
cg.MLPClassifier(random_state=0).fit(X, y).save("pumps.npz")

model = cg.load("pumps.npz")
print(f"accuracy: {model.score(X_test, y_test):.3f}")
some = X_test[X_test.isna().any(axis=1)].head()
print(some.assign(predicted=model.predict(some), p_worn=model.predict_proba(some)[:, 1]).round(2))
