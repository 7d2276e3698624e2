"""The arrays that the compiled density reads and writes.

The working vector holds, in order: the free coefficients (loadings, paths, effects on log
variances); each item's threshold location and log gaps; the partial correlations' inverse tanh;
the logs of the loadings' mean and standard deviation, if hierarchical; each factor's log scale;
each factor's shift; and the scores' innovations by (factor, person).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from modgirt.kernel.compiling import Floats, Ints
from modgirt.kernel.ordinal import WORK_ROWS
from modgirt.sem.priors import normal_scales, partial_shapes
from modgirt.sem.specification import Specification


class Answers(NamedTuple):
    """The observed answers, sorted by item and then by category.

    Item q has the loadings from ``first_loading[q]``, the thresholds from ``first_cut[q]``, and
    the categories from ``first_cut[q] + q``. Category j has the answers from ``first_answer[j]``.
    """

    person: NDArray[np.uint32]
    weight: Floats
    first_answer: Ints
    first_cut: Ints
    first_loading: Ints
    loading_factor: Ints
    logit: bool


class Regressions(NamedTuple):
    """The paths and then the variance terms. They follow the loadings among the coefficients."""

    outcome: Ints
    factors: Ints
    design: Floats
    weight: Floats
    n_loadings: int
    n_paths: int


class Parameters(NamedTuple):
    """The priors, and how coefficients and correlations are filled in from the free ones."""

    slot: Ints
    fixed: Floats
    sd: Floats
    first_cut: Ints
    cut_share: Floats
    threshold_sd: float
    pair_slot: Ints
    pair_fixed: Floats
    shape: Floats
    hyper_scale: Floats


class Frame(NamedTuple):
    """What a pilot fit has learnt, in units in which scores are ``shift + scale * score``.

    ``information`` and ``evidence`` are the precision, and the precision times the mean, of a
    normal curve that stands in for each score's likelihood. The ``loading_`` pair does the same
    for hierarchical loadings, and is otherwise empty. A coefficient is its working value times
    ``exp(power @ log_scale)``. ``active`` is (2, factor): 1 where a scale or a shift is in use.
    """

    information: Floats
    evidence: Floats
    loading_information: Floats
    loading_evidence: Floats
    power: Floats
    loadings: Floats
    active: Floats


class State(NamedTuple):
    """One chain's scratch arrays. Those named ``by_`` hold derivatives of the log density."""

    free: Floats
    coefficient: Floats
    by_coefficient: Floats
    by_free: Floats
    threshold: Floats
    by_threshold: Floats
    root: Floats
    by_root: Floats
    score: Floats
    by_score: Floats
    pull: Floats
    mean: Floats
    carried: Floats
    sd: Floats
    spread: Floats
    innovation: Floats
    by_innovation: Floats
    rows: Floats
    bounds: Floats
    work: Floats


class Layout:
    """A specification as constant arrays, and the place of each part of the working vector."""

    def __init__(self, specification: Specification) -> None:
        structure, people = specification.structure, specification.people
        self.answers = _answers(specification)
        self.parameters = _parameters(specification, self.answers)
        no_factors = np.full((len(structure.variances), 2), structure.n_factors)
        self.regressions = Regressions(
            outcome=np.concatenate([structure.paths.factor, structure.variances.factor]),
            factors=np.concatenate([structure.path_factors, no_factors]),
            design=np.concatenate([structure.path_design, structure.variance_design]),
            weight=specification.weights,
            n_loadings=len(structure.loadings),
            n_paths=len(structure.paths),
        )
        self.shape = (structure.n_factors, len(people.weights))
        sizes = {
            "loading": structure.loadings.n_free,
            "path": structure.paths.n_free,
            "log_variance": structure.variances.n_free,
            "threshold": specification.first_cut[-1],
            "partial": structure.correlations.n_free,
            "hyper": len(self.parameters.hyper_scale),
            "log_scale": structure.n_factors,
            "shift": structure.n_factors,
            "score": np.prod(self.shape),
        }
        self.size = int(sum(sizes.values()))
        parts = np.split(np.arange(self.size), np.cumsum(list(sizes.values()))[:-1])
        self.at = dict(zip(sizes, parts, strict=True))

    def state(self) -> State:
        """New scratch arrays. The scores have a last row of ones, for terms with fewer factors."""
        n_factors, n_people = self.shape
        parameters = self.parameters
        shapes = {
            ("free", "by_free"): parameters.sd.shape,
            ("coefficient", "by_coefficient"): parameters.slot.shape,
            ("threshold", "by_threshold"): parameters.cut_share.shape,
            ("root", "by_root"): (n_factors, n_factors),
            ("score", "by_score"): (n_factors + 1, n_people),
            ("pull", "mean", "carried", "sd", "spread", "innovation", "by_innovation"): self.shape,
            ("rows",): (2, n_people),
            ("bounds",): (2 * n_people,),
            ("work",): (WORK_ROWS, 2 * n_people),
        }
        return State(**{name: np.ones(shape) for names, shape in shapes.items() for name in names})


def _answers(specification: Specification) -> Answers:
    people, structure = specification.people, specification.structure
    first_cut, items = specification.first_cut, np.arange(len(people.items) + 1)
    item, person = np.nonzero(people.answers.T >= 0)
    category = first_cut[item] + item + people.answers[person, item]
    person = person[np.argsort(category, kind="stable")]
    counts = np.bincount(category, minlength=first_cut[-1] + items[-1])
    return Answers(
        person=person.astype(np.uint32),
        weight=specification.weights[person],
        first_answer=np.concatenate([[0], np.cumsum(counts)]),
        first_cut=first_cut,
        first_loading=np.searchsorted(structure.loading_item, items),
        loading_factor=structure.loadings.factor,
        logit=specification.link == "logit",
    )


def _parameters(specification: Specification, answers: Answers) -> Parameters:
    structure, priors = specification.structure, specification.priors
    tables = (structure.loadings, structure.paths, structure.variances)
    offsets = np.cumsum([0, *(table.n_free for table in tables)])
    # An item's location averages its thresholds, each by how well its neighbours measure it.
    counts = np.diff(answers.first_answer) + 0.5
    items = np.arange(1, len(answers.first_cut) - 1)
    shares = [
        1 / (1 / own[1:] + 1 / own[:-1])
        for own in np.split(counts, answers.first_cut[items] + items)
    ]
    pair_slot = np.full((structure.n_factors,) * 2, -1)
    pair_slot[*structure.pairs.T] = structure.correlations.slot
    hyper_scale = [priors.loading_mean, priors.loading_sd] if specification.hierarchical else []
    return Parameters(
        slot=np.concatenate(
            [np.where(t.slot < 0, -1, t.slot + at) for t, at in zip(tables, offsets, strict=False)]
        ),
        fixed=np.concatenate([table.fixed for table in tables]),
        sd=np.concatenate(list(normal_scales(structure, priors, specification.link).values())),
        first_cut=answers.first_cut,
        cut_share=np.concatenate([share / share.sum() for share in shares]),
        threshold_sd=float(specification.threshold_sd),
        pair_slot=pair_slot,
        pair_fixed=structure.correlation_matrix(structure.correlations.fixed),
        shape=partial_shapes(structure, priors),
        hyper_scale=np.array(hyper_scale, dtype=float),
    )
