# %% [markdown]
# # 1. Why averaging changing items misleads
#
# Surveys drop old questions and add new ones. If the new ones are harder to agree with, an average
# of whatever was asked falls although nobody has changed their mind. In this lesson we cause that
# problem in real data, where we know the right answer, and then repair it.
#
# The General Social Survey asks whether abortion should be legal in several circumstances. Six of
# its questions have run since 1972. We pool years in fours.

# %%
import warnings
from textwrap import fill

import matplotlib.pyplot as plt
import numpy as np

import modgirt

items = ["abhlth", "abrape", "abdefect", "abpoor", "absingle", "abnomore"]
gss = modgirt.load_dataset("gss_abortion").dropna(subset="education")
gss["period"] = gss["year"] // 4 * 4
gss[items].mean().round(2)

# %% [markdown]
# The first three are easy to agree with: danger to health, rape, a serious defect. The last three
# are hard: she is poor, is single, or wants no more children.
#
# ## Spoil the data
#
# Suppose that the survey had begun with the easy questions and moved to the hard ones.

# %%
asked = {
    "abhlth": (1972, 1987),
    "abrape": (1972, 1995),
    "abdefect": (1972, 2003),
    "abpoor": (1980, 2018),
    "absingle": (1988, 2018),
    "abnomore": (1996, 2018),
}
spoilt = gss.copy()
for item, (first, last) in asked.items():
    spoilt.loc[~spoilt["year"].between(first, last), item] = np.nan

formula = " + ".join(items) + " ~ education | period"
model = modgirt.Model(formula, spoilt)
ax = modgirt.plot.coverage(model)

# %% [markdown]
# No question spans the whole time. The usual index is the share of "yes", averaged over the
# questions that were asked. Compare it with the same index of the complete data.

# %%
complete = gss.groupby("period")[items].mean().mean(axis="columns")
naive = spoilt.groupby("period")[items].mean().mean(axis="columns")
print(f"Change, complete data: {complete.iloc[-1] - complete.iloc[0]:+.2f}")
print(f"Change, spoilt data:   {naive.iloc[-1] - naive.iloc[0]:+.2f}")

# %% [markdown]
# The spoilt index shows a collapse of about 40 points that never happened.
#
# ## Repair them
#
# The model gives each item a *cutpoint*, which says how hard it is, and a *loading*, which says
# how sharply it responds to opinion. Each group has an *ideal point* in each period:
#
# $$P(\text{yes}) = \Phi(\text{loading} \times \text{ideal point} - \text{cutpoint})$$
#
# Two items asked in the same period meet the same opinion, so the gap between their answers shows
# how they differ. Overlaps chain the items together, and then a change of question can be told
# from a change of mind.

# %%
idata = model.fit(seed=1, progressbar=False)
modgirt.summary(idata, "cutpoint")[["cut_item", "mean", "lower", "upper"]].round(2)

# %% [markdown]
# The easy items have low cutpoints. With these the model can say what every group would have
# answered to all six questions in every period. We average that over the groups, by their sizes.

# %%
support = modgirt.poststratify(idata, quantity="domain", domains={"All six questions": items})

_, ax = plt.subplots(layout="constrained")
modgirt.plot.trends(support, ax=ax)
ax.lines[0].set_label("Model, spoilt data (90% interval)")
ax.plot(complete, "k--", label="Average, complete data")
ax.plot(naive, ":", color="#D55E00", label="Average, spoilt data")
ax.set_ylabel("Share saying yes")
ax.legend(frameon=False)

estimate = support.mean(["chain", "draw"]).squeeze().to_series()
print(f"Largest error, model:   {(estimate - complete).abs().max():.3f}")
print(f"Largest error, average: {(naive - complete).abs().max():.3f}")

# %% [markdown]
# The model, which saw only the spoilt data, stays within a few points of the complete index.
#
# ## Exercises
#
# 1. Remove the overlaps: ask only the easy items before 1996, and only the hard ones from then on.
#    What can the model know about the change between 1992 and 1996?
# 2. The repair assumes that items keep their distances from one another. Use the complete data to
#    see whether `abdefect` and `abnomore` do.
#
# ## Answers
#
# **1.** Nothing, from the data: harder questions and a fall in support would look the same. Making
# the model warns you of this. Pooling across the break would silence the warning, but only by
# assuming that opinion stood still.

# %%
broken = gss.copy()
broken.loc[broken["year"] >= 1996, items[:3]] = np.nan
broken.loc[broken["year"] < 1996, items[3:]] = np.nan
with warnings.catch_warnings(record=True) as caught:
    modgirt.Model(formula, broken)
print(fill(str(caught[0].message), 88))

# %% [markdown]
# **2.** They do not. The gap between them narrows, so one dimension with fixed items is only an
# approximation. `n_dims=2` or `item_drift=True` relaxes it, but neither can learn how an item
# behaved in years when nobody asked it.

# %%
shares = gss.groupby("period")[["abdefect", "abnomore"]].mean()
shares.assign(gap=shares["abdefect"] - shares["abnomore"]).iloc[::2].round(2)
