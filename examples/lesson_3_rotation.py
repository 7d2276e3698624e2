# %% [markdown]
# # 3. Two dimensions, and why rotation is needed
#
# With two dimensions, an answer depends on the sum of two products of a loading and an ideal
# point. Turn the items and the groups together, like a map on a table, and every such sum stays
# the same. The data therefore cannot say where the axes are. In this lesson we see what that does
# to the draws, and choose axes.
#
# We simulate 40 regions and 10 items: six measure mainly one dimension, and four the other.

# %%
import matplotlib.pyplot as plt

import modgirt

simulation = modgirt.simulate(groups=40, items=(6, 4), group_size=2000, seed=3)
model = modgirt.Model("item ~ region", simulation.data, counts="n", n_dims=2)
raw = model.fit(seed=1, progressbar=False, identify=False)
items = list(simulation.truth["item"].values)
first, last = items[0], items[-1]

# %% [markdown]
# ## Draws before and after
#
# `fit` normally ends by calling `identify`. Here we call it ourselves, and plot every draw of the
# loadings of two items.

# %%
idata = modgirt.identify(raw)

_, axes = plt.subplots(1, 2, figsize=(8, 4), sharex=True, sharey=True, layout="constrained")
for ax, fit, title in zip(axes, (raw, idata), ("As sampled", "Identified"), strict=True):
    for item, color in ((first, "#0072B2"), (last, "#D55E00")):
        draws = fit["posterior"]["loading"].sel(item=item).values.reshape(-1, 2)
        ax.plot(*draws.T, ".", color=color, markersize=2, alpha=0.3)
    ax.set(title=title, xlabel="Loading on dim1", ylabel="Loading on dim2", aspect="equal")

# %% [markdown]
# On the left each draw has its own axes, so an item's draws lie around a circle. Their mean is
# near zero, which would say that the item measures nothing. On the right each draw has been
# turned to the axes on which items load most simply (*varimax*), and the draws have been matched
# in sign and order. Now means and intervals make sense.
#
# Nothing that the data can see has changed:

# %%
before, after = modgirt.predict(raw), modgirt.predict(idata)
print("Every predicted probability is the same:", bool(abs(before - after).max() < 1e-9))

# %% [markdown]
# ## Name the dimensions
#
# The names, and which end is up, are yours to give. An anchor is an item that should load
# positively on a dimension.

# %%
idata = modgirt.identify(raw, anchors={"economic": first, "social": last})
ax = modgirt.plot.loading_heatmap(idata)

# %%
ax = modgirt.plot.groups(idata)

# %% [markdown]
# The two sets of items have come apart. To compare with the truth, or with somebody's published
# loadings, rotate toward them.

# %%
truth = simulation.truth["loading"]
axes = modgirt.plot.loadings_against(modgirt.identify(raw, target=truth), truth)

# %% [markdown]
# ## Exercises
#
# 1. Fit three dimensions to these data. How would you know that the third is not needed?
# 2. Simulate dimensions that correlate 0.6. Compare varimax, which keeps dimensions uncorrelated,
#    with the oblique rotation oblimin. Which fits the data better?
#
# ## Answers
#
# **1.** The third has hardly any loadings, and no item clearly loads on it. The quick
# approximation is enough to see that.

# %%
surplus = modgirt.Model("item ~ region", simulation.data, counts="n", n_dims=3)
diagnosis = modgirt.diagnose(surplus.fit(method="approximate", seed=1, progressbar=False))
diagnosis.dimensions.round(2)

# %% [markdown]
# **2.** They fit equally well, as all rotations do. Varimax has to express the correlation as
# loadings of every item on both dimensions. Oblimin recovers the simple loadings, and reports the
# correlation. The choice is about meaning, so make it yourself and say which you made.

# %%
related = modgirt.simulate(
    groups=40, items=(6, 4), group_size=2000, confirmatory=True, correlation=0.6, seed=3
)
model = modgirt.Model("item ~ region", related.data, counts="n", n_dims=2)
fit = model.fit(seed=1, progressbar=False)

_, axes = plt.subplots(1, 2, figsize=(7, 3), layout="constrained")
for ax, rotation in zip(axes, ("varimax", "oblimin"), strict=True):
    rotated = modgirt.identify(fit, rotation=rotation)
    modgirt.plot.loading_heatmap(rotated, sort=False, ax=ax)
    correlation = modgirt.summary(rotated, "correlation")["mean"].iloc[1]
    ax.set_title(f"{rotation}: correlation {correlation:.2f}")
