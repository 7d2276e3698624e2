# %% [markdown]
# # 2. One dimension against a known truth
#
# With real data nobody can tell you whether an estimate is right. With simulated data you can
# check. In this lesson we simulate a survey, read the model, look at its priors, fit it, and count
# how often its intervals hold the truth.
#
# There are 60 regions of 300 people. Each person answers just one of 10 questions, so no person
# could be scaled. Regions can.

# %%
import matplotlib.pyplot as plt
import numpy as np

import modgirt

simulation = modgirt.simulate(groups=60, items=10, categories=(2, 4), group_size=300, seed=2)
simulation.data.head(6)

# %% [markdown]
# ## Read the model
#
# A row is the count of one answer to one item in one region. The formula names the column of
# items on the left and the groups on the right. Always read the printout before fitting.

# %%
model = modgirt.Model("item ~ region", simulation.data, counts="n")
print(model)

# %% [markdown]
# The model also writes out its own equations.

# %%
model.equations()

# %% [markdown]
# ## Look at the priors
#
# Before it sees answers, the model should think any result possible. We draw whole surveys from
# the priors, and take the share that gives the lowest answer in the first cell.

# %%
prior = model.sample_prior(draws=500, seed=1)
counts = prior["prior_predictive"]["count"].isel(chain=0, cell=0).values

_, ax = plt.subplots(figsize=(5, 2.5), layout="constrained")
ax.hist(counts[:, 0] / counts.sum(axis=1), bins=np.linspace(0, 1, 11), edgecolor="white")
labels = ax.set(xlabel="Share saying no", ylabel="Surveys")

# %% [markdown]
# Shares from none to all occur, so the priors rule nothing out.
#
# ## Fit and check

# %%
idata = model.fit(seed=1, progressbar=False)
modgirt.diagnose(idata)

# %% [markdown]
# R-hat near 1 says that the chains agree, and ESS says how many independent draws they are worth.
# Neither says that the model is right. For that we have the truth.


# %%
def score(fit, truth):
    """How close a fit's ideal points are to the true ones, and how honest its intervals are."""
    table = modgirt.summary(fit, "ideal_point").set_index("group")
    table["truth"] = truth["ideal_point"].squeeze("dimension").to_series()
    covered = table["truth"].between(table["lower"], table["upper"])
    print(
        f"correlation {table['mean'].corr(table['truth']):.3f}, "
        f"mean width {(table['upper'] - table['lower']).mean():.2f}, "
        f"90% intervals that hold the truth: {covered.mean():.0%}"
    )
    return table


table = score(idata, simulation.truth)

_, ax = plt.subplots(figsize=(4.5, 4.5), layout="constrained")
ax.axline((0, 0), slope=1, color="grey", linewidth=0.8)
ax.vlines(table["truth"], table["lower"], table["upper"], alpha=0.5)
ax.plot(table["truth"], table["mean"], "o", markersize=3)
labels = ax.set(xlabel="True ideal point", ylabel="Estimate, with 90% interval")

# %% [markdown]
# Nine intervals in ten should hold the truth. Among only 60 regions, chance moves that share by
# about four points either way. The unit is the standard deviation of the regions, and zero is
# their mean: the data fix neither, so these are conventions.
#
# A response curve shows what an ideal point means for one item.

# %%
axes = modgirt.plot.item_curves(idata, items=simulation.truth["item"].values[:2])

# %% [markdown]
# ## Exercises
#
# 1. Interview 1,200 people in each region instead of 300. Guess the width of the intervals first.
# 2. Let each of 60 people in a region answer all 10 items. Fit the default model, and then one
#    that treats a person's answers as independent. Which intervals can you trust?
#
# ## Answers
#
# **1.** Four times the people give half the width.

# %%
larger = modgirt.simulate(groups=60, items=10, categories=(2, 4), group_size=1200, seed=2)
table = score(larger.model().fit(seed=1, progressbar=False), larger.truth)

# %% [markdown]
# **2.** The default's. Ten answers from one person are not ten people: someone who happens to be
# to the right of their region is so on every item. Treating the answers as independent gives
# narrower intervals that miss too often.

# %%
panel = modgirt.simulate(
    groups=60,
    items=10,
    categories=(2, 4),
    group_size=60,
    items_per_person=10,
    rows="people",
    seed=2,
)
for independent in (False, True):
    model = modgirt.Model(
        "item ~ region", panel.data, respondent="person", independent_answers=independent
    )
    print(f"independent_answers={independent}: ", end="")
    table = score(model.fit(seed=1, progressbar=False), panel.truth)
