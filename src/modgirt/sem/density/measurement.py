"""The likelihood of people's answers given their scores, with its gradient."""

from modgirt.kernel.compiling import kernel
from modgirt.kernel.ordinal import ENDLESS, intervals
from modgirt.sem.density.layout import Answers, State


@kernel
def measure(answers: Answers, state: State) -> float:
    """Sets ``pull``, the derivative in the scores, and those in the loadings and thresholds."""
    for d in range(len(state.pull)):
        pull = state.pull[d]
        for i in range(len(pull)):
            pull[i] = 0.0
    total = 0.0
    for item in range(len(answers.first_cut) - 1):
        cut, n_cuts = answers.first_cut[item], answers.first_cut[item + 1] - answers.first_cut[item]
        edges = answers.first_answer[cut + item : cut + item + n_cuts + 2]
        start, n = edges[0], edges[n_cuts + 1] - edges[0]
        person, location = answers.person[start : start + n], state.rows[0, :n]
        first, last = answers.first_loading[item], answers.first_loading[item + 1]

        for j in range(first, last):
            loading, score = state.coefficient[j], state.score[answers.loading_factor[j]]
            for i in range(n):
                location[i] = (location[i] if j > first else 0.0) + loading * score[person[i]]
        for k in range(n_cuts + 1):
            low = state.threshold[cut + k - 1] if k > 0 else -ENDLESS
            high = state.threshold[cut + k] if k < n_cuts else ENDLESS
            a, b = edges[k] - start, edges[k + 1] - start
            own, lower, upper = location[a:b], state.bounds[a:b], state.bounds[n + a : n + b]
            for i in range(len(own)):
                lower[i] = low - own[i]
                upper[i] = high - own[i]

        weight = answers.weight[start : start + n]
        total += intervals(state.bounds[: 2 * n], weight, 0, 0.0, answers.logit, state.work)[0]

        by_location = location
        for k in range(n_cuts + 1):
            a, b = edges[k] - start, edges[k + 1] - start
            own, lower, upper = by_location[a:b], state.work[0, a:b], state.work[0, n + a : n + b]
            by_low = by_high = 0.0
            for i in range(len(own)):
                by_low += lower[i]
                by_high += upper[i]
                own[i] = -(lower[i] + upper[i])
            if k > 0:
                state.by_threshold[cut + k - 1] += by_low
            if k < n_cuts:
                state.by_threshold[cut + k] = by_high
        for j in range(first, last):
            loading, factor = state.coefficient[j], answers.loading_factor[j]
            score, pull, by_loading = state.score[factor], state.pull[factor], 0.0
            for i in range(n):
                by_loading += by_location[i] * score[person[i]]
                pull[person[i]] += by_location[i] * loading
            state.by_coefficient[j] = by_loading
    return total
