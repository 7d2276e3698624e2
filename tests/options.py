"""Small simulations that between them reach every component of the group model."""

SMALL = {"groups": {"a": 4, "b": 2}, "items": 8, "categories": (2, 3, 5), "group_size": 150}
OPTIONS = {
    "static": {"n_dims": 2, "group_size": 2000},
    "scant": {"n_dims": 2, "group_size": 20},
    "four dimensions": {"n_dims": 4, "periods": 2, "group_size": 1000},
    "one series": {"groups": 1, "periods": 10, "group_size": 600},
    "confirmatory": {"n_dims": 2, "periods": 3, "confirmatory": True, "correlation": 0.4},
    "item effects": {"periods": 3, "item_bias": ("a", "b"), "spread": "a", "item_drift_sd": 0.1},
    "bias in two dimensions": {"n_dims": 2, "periods": 3, "item_bias": "a", "trend_sd": 0.2},
    "cell noise": {"cell_shift_sd": 0.15, "cell_scale_sd": 0.1, "periods": 2, "item_bias": "a"},
    "people and predictors": {
        "n_dims": 2,
        "periods": 3,
        "rows": "people",
        "group_size": 40,
        "items_per_person": 4,
        "coefficient": 0.5,
        "coefficient_step_sd": 0.1,
        "effect_sd": 0.5,
    },
}
