"""The optional second baseline: baseline.stan under CmdStan.

It needs ``pip install cmdstanpy``, and CmdStan's folder in the variable CMDSTAN.
"""

import logging
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
from baseline import identified


def stan_data(specification):
    survey, priors = specification.survey, specification.priors
    n_cuts, n_groups = survey.n_answers - 1, len(survey.groups)
    cuts_of_cell = n_cuts[survey.cell_item]
    edge_cell, rank = np.nonzero(np.arange(n_cuts.max()) < cuts_of_cell[:, None])
    cell, answer = np.nonzero(survey.counts)
    edge = (np.cumsum(cuts_of_cell) - cuts_of_cell)[cell] + answer
    n_edges = len(edge_cell)
    positions = {
        "cut_item": np.repeat(np.arange(len(n_cuts)), n_cuts),
        "cell": (survey.cell_item * survey.n_periods + survey.cell_period) * n_groups
        + survey.cell_group,
        "edge_cell": edge_cell,
        "edge_cut": (np.cumsum(n_cuts) - n_cuts)[survey.cell_item[edge_cell]] + rank,
        "below": np.where(answer == 0, n_edges, edge - 1),
        "above": np.where(answer == cuts_of_cell[cell], n_edges + 1, edge),
    }
    return {
        "T": survey.n_periods,
        "G": n_groups,
        "Q": len(n_cuts),
        "D": specification.n_dims,
        "C": n_cuts.sum(),
        "N": len(survey.counts),
        "E": n_edges,
        "R": len(cell),
        **{name: position + 1 for name, position in positions.items()},
        "count": survey.counts[cell, answer],
        "discrimination_sd": priors.discrimination,
        "threshold_sd": priors.threshold,
        "within_scale": priors.within_scale,
        "within_lkj": priors.within_lkj,
        "innovation_scale": priors.innovation_scale,
        "innovation_lkj": priors.innovation_lkj,
    }


def fit(specification, *, draws=1000, tune=1000, chains=4, cores=None, seed=1):
    """Returns the identified fit and the seconds that it took, without and with compiling."""
    from cmdstanpy import CmdStanModel
    from cmdstanpy.utils import get_logger

    get_logger().setLevel(logging.ERROR)
    with TemporaryDirectory() as folder:
        began = perf_counter()
        source = shutil.copy(Path(__file__).with_name("baseline.stan"), folder)
        model = CmdStanModel(stan_file=source, stanc_options={"O1": True})
        ready = perf_counter()
        result = model.sample(
            stan_data(specification),
            iter_sampling=draws,
            iter_warmup=tune,
            chains=chains,
            parallel_chains=cores,
            seed=seed,
            inits=0.5,
            output_dir=folder,
            show_progress=False,
        )
        names = ("ideal_point", "loading", "cutpoint")
        flat = {name: result.stan_variable(name) for name in names}
        diverging = result.method_variables()["divergent__"].T.astype(bool)
    values = {name: v.reshape(chains, draws, *v.shape[1:]) for name, v in flat.items()}
    values["ideal_point"] = values["ideal_point"].reshape(
        chains, draws, specification.survey.n_periods, -1, specification.n_dims
    )
    idata = identified(specification, values, diverging, "stan")
    return idata, perf_counter() - ready, perf_counter() - began
