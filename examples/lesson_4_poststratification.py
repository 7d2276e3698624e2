# %% [markdown]
# # 4. Pooling and poststratification
#
# Samples are rarely like their populations. Dividing people into fine groups lets you weight each
# group by its true size, which is *poststratification*. But fine groups are small, and their
# estimates are noisy. *Pooling* lets similar groups inform one another. In this lesson we do both.
#
# We simulate 20 regions and 4 levels of education, with about 30 people in each of the 80 groups.
# Opinion depends mostly on a group's region and on its education, and a little on the combination.

# %%
import numpy as np
import pandas as pd

import modgirt

simulation = modgirt.simulate(
    groups={"region": 20, "education": 4}, items=6, categories=4, group_size=30, effect_sd=3, seed=4
)
truth = simulation.truth["ideal_point"].squeeze("dimension", drop=True)

# %% [markdown]
# ## Pool
#
# `region*education` gives every group an ideal point of its own. `region + education` has the same
# groups, but pulls each toward the sum of an effect of its region and one of its education. The
# data decide how hard to pull.

# %%
fits = {
    groups: modgirt.Model(f"item ~ {groups}", simulation.data, counts="n").fit(
        seed=1, progressbar=False
    )
    for groups in ("region*education", "region + education")
}
for groups, fit in fits.items():
    estimate = fit["posterior"]["ideal_point"].mean(["chain", "draw"])
    print(f"{groups:20} root mean squared error {np.sqrt(((estimate - truth) ** 2).mean()):.2f}")

# %% [markdown]
# Pooling makes the error smaller, with the same data. These are the differences that it uses:

# %%
pooled = fits["region + education"]
ax = modgirt.plot.predictors(pooled)

# %% [markdown]
# ## Poststratify
#
# Our sample has about as many people at each level of education. Suppose that the census says
# otherwise: the lowest level is the largest by far.

# %%
census = truth.to_dataframe(name="truth").reset_index(drop=True)
levels = sorted(census["education"].unique())
census["people"] = census["education"].map(dict(zip(levels, [5500, 2500, 1500, 500], strict=True)))
census["sample"] = 30

national = {size: modgirt.poststratify(pooled, census, size=size) for size in ("sample", "people")}
print(f"True national mean: {np.average(census['truth'], weights=census['people']):.2f}")
table = pd.concat({size: modgirt.summary(draws) for size, draws in national.items()})
table[["mean", "lower", "upper"]].droplevel(1).round(2)

# %% [markdown]
# Weighted like the sample, the mean is zero with no doubt at all. That is the definition of the
# scale's origin, and not a finding. Weighted like the population, it is near the truth.
#
# `by=` gives an estimate for each region.

# %%
regions = modgirt.poststratify(pooled, census, by="region", size="people")
ax = modgirt.plot.ideal_points(regions)

# %% [markdown]
# ## Exercises
#
# 1. How sure can you be that the highest region is above the second highest?
# 2. `poststratify` averages within each draw. What happens to the regions' intervals if you
#    average the groups' lower and upper limits instead?
# 3. Drop one group from the census, and poststratify again.
#
# ## Answers
#
# **1.** Do not judge by whether intervals overlap. Take the difference in each draw, and read the
# probability that it is positive.

# %%
ranked = modgirt.summary(regions).sort_values("mean", ascending=False)["region"]
gap = modgirt.contrast(regions, {"region": ranked.iloc[0]}, {"region": ranked.iloc[1]})
gap[["mean", "lower", "upper", "probability"]].round(2)

# %% [markdown]
# **2.** They come out too wide. Averaging limits assumes that all of a region's groups err in the
# same direction at once, when their errors partly cancel.

# %%
cells = modgirt.summary(pooled).merge(census, on=["region", "education"])
right = modgirt.summary(regions)
print(
    f"Averaged limits: {np.average(cells['upper'] - cells['lower'], weights=cells['people']):.2f}"
)
print(f"Within draws:    {(right['upper'] - right['lower']).mean():.2f}")

# %% [markdown]
# **3.** It stops and names the group. Quietly sharing that group's weight among the others would
# describe another population.

# %%
try:
    modgirt.poststratify(pooled, census.iloc[1:], size="people")
except modgirt.ModgirtError as error:
    print(error)
