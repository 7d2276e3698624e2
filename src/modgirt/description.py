"""What ``print(model)`` shows, without compiling anything."""

from modgirt.errors import listing
from modgirt.specification import Specification


def describe(spec: Specification) -> str:
    """The data, the options in force, the priors that they use and the size of the result."""
    plural = "s" if spec.n_dims > 1 else ""
    megabytes = spec.values_a_draw * 4000 * 8 / 1e6
    lines = [
        f"MODGIRT model in {spec.n_dims} dimension{plural}: {', '.join(spec.dimensions)}",
        spec.survey.describe(),
        "Model",
        *(f"  {line}" for line in _options(spec)),
        "Priors",
        *(f"  {line}" for line in _priors(spec)),
        f"4,000 draws will take about {max(megabytes, 1):,.0f} MB.",
    ]
    return "\n".join(lines)


def _options(spec: Specification) -> list[str]:
    lines = [
        "Counts: Dirichlet-multinomial, with overdispersion estimated"
        if spec.overdispersion
        else "Counts: multinomial, as in the paper",
        "One person's answers: correlated, through the sample-mean layer"
        if spec.layered
        else "One person's answers: treated as independent",
    ]
    if spec.predictors is not None:
        names = listing(spec.predictors.names) or "none"
        kind = "evolving" if spec.predictors.evolving else "constant"
        lines.append(f"Group means: hierarchical, with {kind} effects of: {names}")
    if spec.constraints is not None:
        zeros, signs = (~spec.constraints.free).sum(), (spec.constraints.sign != 0).sum()
        lines.append(f"Confirmatory: {zeros} zeros and {signs} signs; dimensions may correlate")
    if spec.item_bias:
        lines.append(f"Item bias: a shift and a scale by {listing(spec.item_bias)}")
    if spec.item_drift:
        lines.append("Item drift: a random walk for each item")
    if spec.spread:
        lines.append(f"Spread: differs by {listing(spec.spread)}")
    if spec.cell_noise:
        lines.append("Cell noise: a shift and a scale for each cell, with long tails")
    return lines


def _priors(spec: Specification) -> list[str]:
    p, predictors, dynamic = spec.priors, spec.predictors, spec.survey.n_periods > 1
    hierarchical = predictors is not None
    fixed = predictors is not None and (predictors.batch < 0).any()
    pooled = predictors is not None and bool(predictors.batches)
    whitened = ", then whitened" if spec.whitened else ""
    stated = [
        (not hierarchical, f"discrimination ~ Normal(0, {p.discrimination:g})"),
        (hierarchical, "discrimination ~ Normal(0, a learnt scale)"),
        (True, f"threshold ~ Normal(0, {p.threshold:g}), ordered"),
        (True, f"ideal point, first period ~ Normal(its mean, 1){whitened}"),
        (spec.constraints is not None, f"dimensions' correlations ~ LKJ({p.dimension_lkj:g})"),
        (
            not spec.layered,
            f"within_cov ~ LKJ({p.within_lkj:g}), scales HalfCauchy({p.within_scale:g})",
        ),
        (spec.layered, "within_cov: estimated from people's answers"),
        (
            dynamic,
            f"innovation_cov ~ LKJ({p.innovation_lkj:g}), "
            f"scales HalfCauchy({p.innovation_scale:g})",
        ),
        (spec.overdispersion, f"1 / sqrt(concentration) ~ HalfNormal({p.dispersion:g})"),
        (fixed, f"coefficient, per SD of its predictor ~ Normal(0, {p.coefficient:g})"),
        (pooled, f"effect_sd ~ HalfCauchy({p.effect_scale:g})"),
        (hierarchical and dynamic, f"trend_sd ~ HalfCauchy({p.trend_scale:g})"),
        (hierarchical and dynamic, f"lag ~ Beta({p.lag:g}, 1)"),
        (bool(spec.item_bias), f"item_shift_sd ~ HalfNormal({p.item_shift:g})"),
        (bool(spec.item_bias), f"item_scale_sd ~ HalfNormal({p.item_scale:g})"),
        (spec.item_drift, f"item_drift_sd ~ HalfNormal({p.item_drift:g})"),
        (bool(spec.spread), f"spread_sd ~ HalfNormal({p.spread:g})"),
        (spec.cell_noise, f"cell_shift, cell_log_scale ~ StudentT({p.tails:g}), with scales"),
        (spec.cell_noise, f"cell_shift_sd, cell_scale_sd ~ HalfNormal({p.cell_noise:g})"),
    ]
    return [line for applies, line in stated if applies]
