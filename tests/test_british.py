"""The paper's first application, from the raw respondents."""

import british
import numpy as np
import pytest

import modgirt

pytestmark = pytest.mark.filterwarnings("error:This fit has not converged")


def test_the_2004_loadings_match_those_of_individuals(reference_data):
    people, items = british.respondents()
    reference = british.individual_loadings()
    summed = modgirt.identify(british.fit_summed(people, items, None), target=reference)
    default = british.fit(people[people["year"] == 2004], items, "", {}, None)
    for idata in summed, modgirt.identify(default, anchors=british.ANCHORS):
        assert min(british.correlations(idata, reference)) > 0.9


@pytest.mark.parametrize("model", british.MODELS)
def test_the_findings_on_income(reference_data, model):
    idata = british.fit(*british.respondents(), " | year", british.MODELS[model], None)
    framed = modgirt.identify(idata, standardize="first", anchors=british.ANCHORS)
    means = modgirt.poststratify(framed, by="hhincqe").mean(("chain", "draw"))
    means = means.sel(hhincqe=british.QUINTILES[::2])
    assert (np.diff(means.sel(dimension=british.FROM)) > 0).all()
    later = means.sel(dimension=british.TO, period=slice(1995, None))
    assert (later.idxmax("hhincqe") == "inc_q3").mean() > 0.85
