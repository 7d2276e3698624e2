# %% [markdown]
# # 5. A latent interaction
#
# Does trust in government make need count for more in support for welfare? All three are latent,
# and each is measured by a few ordinal items. The usual test adds up each scale and regresses one
# sum on the others and their product. In this lesson we see that test go wrong in two ways, and fit
# a structural equation model instead. Here the units are people, not groups.
#
# The model is written in lavaan's syntax. `=~` reads "is measured by", and `need:trust` is the
# product. To simulate, we put the true values before `*`.

# %%
import numpy as np
import pandas as pd

import modgirt

measurement = "need =~ n1..n4; trust =~ t1..t4; support =~ s1..s4"
simulation = modgirt.simulate_sem(
    f"{measurement}; support ~ 0.6*need + 0.4*trust + 0.5*need:trust", n_people=800, seed=5
)
simulation.data.head(3)

# %% [markdown]
# ## The usual test


# %%
def sum_score_regression(data):
    """Least squares on standardised sums of items, with 90% confidence intervals."""
    sums = [data.filter(regex=f"^{letter}").sum(axis="columns") for letter in "nts"]
    need, trust, support = ((total - total.mean()) / total.std() for total in sums)
    x = np.column_stack([np.ones(len(data)), need, trust, need * trust])
    slope, residual, *_ = np.linalg.lstsq(x, support)
    margin = 1.645 * np.sqrt(residual / (len(data) - 4) * np.diag(np.linalg.inv(x.T @ x)))
    table = pd.DataFrame({"estimate": slope, "lower": slope - margin, "upper": slope + margin})
    return table.iloc[1:].set_axis(["need", "trust", "need:trust"])


truth = simulation.truth["path_std"].values
sum_score_regression(simulation.data).assign(truth=truth).round(2)

# %% [markdown]
# The estimates are too small, and the interaction's most of all. A sum of four items is a noisy
# measure, and a product of two noisy measures is noisier still.
#
# ## The latent model
#
# The SEM estimates everyone's factors along with the paths, so the noise is part of the model.

# %%
specification = f"{measurement}; support ~ need + trust + need:trust"
idata = modgirt.SEM(specification, simulation.data).fit(seed=1, progressbar=False)
table = modgirt.summary(idata, "path_std")
table[["term", "mean", "lower", "upper"]].assign(truth=truth).round(2)

# %% [markdown]
# These are near the truth. An interaction is easier to read as a picture: here is support against
# need, for people of low, average and high trust.

# %%
ax = modgirt.plot.interaction(idata, "support ~ need:trust")

# %% [markdown]
# The next figure shows the slope of need at every level of trust, and where it is clearly not zero.

# %%
ax = modgirt.plot.johnson_neyman(idata, "support ~ need:trust")

# %% [markdown]
# ## Exercises
#
# 1. Simulate *no* interaction, but use items with which few people agree, so that many give the
#    lowest answer to everything. What does each method find?
# 2. The product is symmetric. Report the first fit as need moderating the effect of trust.
#
# ## Answers
#
# **1.** The sums show an interaction that does not exist. People who are low on one predictor are
# already at the floor of the scale, so the other seems to do nothing for them. The SEM knows where
# the items' thresholds are, and its interval includes zero.

# %%
floor = modgirt.simulate_sem(
    f"{measurement}; support ~ 0.8*need + 0.8*trust", thresholds=(1, 3.5), n_people=800, seed=5
)
sum_score_regression(floor.data).round(2)

# %%
fit = modgirt.SEM(specification, floor.data).fit(seed=1, progressbar=False)
modgirt.summary(fit, "path_std")[["term", "mean", "lower", "upper"]].round(2)

# %% [markdown]
# **2.** Name the product the other way round. Trust hardly matters to people in little need, and
# matters much to those in great need. The data cannot say which of the two readings is the cause.

# %%
slopes = modgirt.simple_slopes(idata, "support ~ trust:need")
modgirt.summary(slopes)[["moderator", "mean", "lower", "upper"]].round(2)
