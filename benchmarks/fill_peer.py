"""What a user would write in place of `relatrix fill`: pandas, and a default model for each column.

Run as `python fill_peer.py catboost|lightgbm FILE OUT NUMBER [CATEGORY]`.
"""

import sys

import pandas as pd


def fill_with_catboost(features, target, is_category):
    from catboost import CatBoostClassifier, CatBoostRegressor

    texts = [name for name in features if not pd.api.types.is_numeric_dtype(features[name])]
    features = features.fillna(dict.fromkeys(texts, ""))
    model = (CatBoostClassifier if is_category else CatBoostRegressor)(verbose=0, allow_writing_files=False)
    model.fit(features[target.notna()], target.dropna(), cat_features=texts)
    return model.predict(features[target.isna()]).ravel()


def fill_with_lightgbm(features, target, is_category):
    from lightgbm import LGBMClassifier, LGBMRegressor

    texts = [name for name in features if not pd.api.types.is_numeric_dtype(features[name])]
    features = features.astype(dict.fromkeys(texts, "category"))
    model = (LGBMClassifier if is_category else LGBMRegressor)(verbosity=-1)
    model.fit(features[target.notna()], target.dropna())
    return model.predict(features[target.isna()])


def main():
    library, source, destination, number, *categories = sys.argv[1:]
    fill = {"catboost": fill_with_catboost, "lightgbm": fill_with_lightgbm}[library]
    table = pd.read_csv(source, dtype=dict.fromkeys(categories, str), keep_default_na=False, na_values=[""])
    filled = table.copy()
    for name in (number, *categories):
        filled.loc[table[name].isna(), name] = fill(table.drop(columns=name), table[name], name in categories)
    filled.to_csv(destination, index=False)


if __name__ == "__main__":
    main()
