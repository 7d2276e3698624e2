"""A model's equations, as plain text and as LaTeX."""

import re
from collections.abc import Iterator

from modgirt.specification import Specification

_WORDS = "count|answer|shift|drift|stretch|spread|noise|blur|offset|sd|corr"
# Each equation is written once, in text. LaTeX comes from it by these replacements, in order.
_LATEX = {
    r"\b(alpha|beta|gamma|theta|mu|rho|sigma|tau|delta|lambda|Phi|Sigma|Omega)(?![a-z])": r"\\\1 ",
    r"\b([A-Z][a-z]+(?:[A-Z][a-z]+)*|StudentT|LKJ)\(": r"\\operatorname{\1}(",
    r"sqrt\(([^()]*)\)": r"\\sqrt{\1}",
    r"\b(exp)\(": r"\\\1(",
    r"_([a-z0-9]+(?:,t-1)?)": r"_{\1}",
    rf"\b({_WORDS})(?![a-z])": r"\\mathrm{\1}",
    r"~": r"\\sim",
}


class Equations(str):
    """Text that a notebook shows as mathematics."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_latex_(self) -> str:
        rows = []
        for line in self.splitlines():
            equation, _, note = line.partition("  # ")
            for pattern, replacement in _LATEX.items():
                equation = re.sub(pattern, replacement, equation.strip())
            rows.append(rf"& {equation} && \text{{{note}}}")
        return "$$\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}$$"


def equations(specification: Specification) -> Equations:
    """The likelihood and priors for group g, period t, item q and answer k.

    Examples
    --------
    >>> print(equations(modgirt.simulate(seed=1).model().specification))
    count_gq ~ DirichletMultinomial(n_gq, A p_gq) ...
    """
    parts = (_likelihood, _items, _groups, _effects)
    lines = [line for part in parts for line in part(specification)]
    if specification.survey.periods is None:
        lines = [(re.sub(r"(?<=_g)[t1]|(?<=_j)1", "", text), note) for text, note in lines]
    width = max(len(text) for text, _ in lines)
    return Equations("\n".join(f"{text:{width}}  # {note}" for text, note in lines))


def _likelihood(spec: Specification) -> Iterator[tuple[str, str]]:
    if spec.overdispersion:
        yield "count_gtq ~ DirichletMultinomial(n_gtq, A p_gtq)", "answers in a cell"
        yield f"1 / sqrt(A) ~ HalfNormal({spec.priors.dispersion:g})", "A is the concentration"
    else:
        yield "count_gtq ~ Multinomial(n_gtq, p_gtq)", "answers in a cell"
    location = "b_q' (theta_gt + offset_gt)" if spec.layered else "b_q' theta_gt"
    location += " + shift_gq" * bool(spec.item_bias) + " + drift_tq" * spec.item_drift
    location += " + noise_gtq" * spec.cell_noise
    logs = ["stretch_gq"] * bool(spec.item_bias) + ["spread_g"] * bool(spec.spread)
    logs += ["blur_gtq"] * spec.cell_noise
    factors = [f"exp({' + '.join(logs)})"] * bool(logs) + ["sqrt(1 - o_gt h_q)"] * spec.layered
    z = f"({location} - c_qk) / s_gtq" if factors else f"{location} - c_qk"
    yield f"P(answer > k) = Phi({z})", "p holds the differences of these"
    if factors:
        yield f"s_gtq = {' '.join(factors)}", "scale"


def _items(spec: Specification) -> Iterator[tuple[str, str]]:
    priors = spec.priors
    variance = "v" if spec.predictors is not None else f"{priors.discrimination**2:g}"
    limits = ", but for its zeros and signs" if spec.constraints is not None else ""
    yield "b_q = beta_q / sqrt(1 + beta_q' Sigma beta_q)", "loading"
    yield "c_qk = alpha_qk / sqrt(1 + beta_q' Sigma beta_q)", "cutpoint"
    if spec.layered:
        yield f"b_q ~ Normal(0, {variance} (1 - h_q) I)", f"h is the communality{limits}"
        yield f"c_qk ~ Normal(0, {priors.threshold**2:g} (1 - h_q))", "ordered"
        yield "offset_gt ~ Normal(0, o_gt Sigma)", "o is overlap; Sigma is from people's answers"
    else:
        yield f"beta_q ~ Normal(0, {variance} I)", f"discrimination{limits}"
        yield f"alpha_qk ~ Normal(0, {priors.threshold**2:g})", "threshold, ordered"
        yield _covariance(spec, "Sigma", priors.within_scale, priors.within_lkj), "within groups"
    if spec.predictors is not None:
        yield f"v ~ InverseGamma(1, {(0.1 * priors.discrimination) ** 2:g})", "variance of slopes"


def _groups(spec: Specification) -> Iterator[tuple[str, str]]:
    priors, predictors, dynamic = spec.priors, spec.predictors, spec.survey.n_periods > 1
    r = "R" if spec.constraints is not None and spec.n_dims > 1 else "I"
    if predictors is None:
        whitened = ", then demeaned and whitened" * spec.whitened
        yield f"theta_g1 ~ Normal(0, {r})", f"ideal point{whitened}"
        if dynamic:
            yield "theta_gt ~ Normal(theta_g,t-1, Omega)", "random walk"
    else:
        gamma = "gamma_t" if predictors.evolving else "gamma"
        terms = ["mu_t"] * dynamic + [f"x_gt' {gamma}"] * bool(predictors.names) + ["e_gt"]
        yield f"theta_gt = {' + '.join(terms)}", "ideal point"
        yield f"e_g1 ~ Normal(0, {r})", "residual"
        trend = f"~ HalfCauchy({priors.trend_scale:g})"
        if dynamic:
            yield f"e_gt ~ Normal(rho e_g,t-1, Omega), rho ~ Beta({priors.lag:g}, 1)", "lag"
            yield f"mu_t - mu_{{t-1}} ~ Normal(0, tau^2 {r}), tau {trend}", "period effect, from 0"
        first = "gamma_j1" if predictors.evolving else "gamma_j"
        if (predictors.batch < 0).any():
            yield f"{first} ~ Normal(0, {priors.coefficient**2:g} {r})", "standardised predictor"
        if predictors.batches:
            sd = f"sigma ~ HalfCauchy({priors.effect_scale:g})"
            yield f"{first} ~ Normal(0, sigma^2 {r}), {sd}", "pooled effect; a sigma a batch"
        if predictors.evolving:
            yield f"gamma_jt ~ Normal(gamma_j,t-1, delta^2 {r}), delta {trend}", "evolving"
    if r == "R":
        yield f"R ~ LKJ({priors.dimension_lkj:g})", "correlations between dimensions"
    if dynamic:
        yield _covariance(spec, "Omega", priors.innovation_scale, priors.innovation_lkj), "steps"


def _effects(spec: Specification) -> Iterator[tuple[str, str]]:
    def pooled(name: str, scale: float) -> str:
        return f"{name} ~ Normal(0, sd^2), sd ~ HalfNormal({scale:g})"

    priors = spec.priors
    if spec.item_bias:
        yield pooled("shift_gq", priors.item_shift), "by level; kept off the loadings"
        yield pooled("stretch_gq", priors.item_scale), "log scale by level"
    if spec.item_drift:
        yield pooled("drift_tq - drift_{t-1,q}", priors.item_drift), "kept off the loadings"
    if spec.spread:
        yield pooled("spread_g", priors.spread), "by level; centred"
    if spec.cell_noise:
        student = f"~ StudentT({priors.tails:g}, 0, sd), sd ~ HalfNormal({priors.cell_noise:g})"
        yield f"noise_gtq {student}", "a cell's own shift"
        yield f"blur_gtq {student}", "a cell's own log scale"


def _covariance(spec: Specification, name: str, scale: float, shape: float) -> str:
    correlations = f", corr({name}) ~ LKJ({shape:g})" * (spec.n_dims > 1)
    return f"sd({name}) ~ HalfCauchy({scale:g}){correlations}"
