// The paper's model. Every normal CDF is computed once, in one vectorised call, and only answers
// that somebody gave enter the likelihood.
data {
  int<lower=1> T, G, Q, D;                     // periods, groups, items, dimensions
  int<lower=1> C, N, E, R;                     // cuts, cells, edges (cell x cut), nonzero counts
  array[C] int<lower=1, upper=Q> cut_item;
  array[N] int<lower=1, upper=T * G * Q> cell; // position in the (T * G) x Q matrix of locations
  array[E] int<lower=1, upper=N> edge_cell;
  array[E] int<lower=1, upper=C> edge_cut;
  array[R] int<lower=1, upper=E + 2> below, above; // E + 1 is minus infinity, E + 2 plus infinity
  vector<lower=0>[R] count;
  real<lower=0> discrimination_sd, threshold_sd;
  real<lower=0> within_scale, within_lkj, innovation_scale, innovation_lkj;
}
transformed data {
  array[E] int edge_location = cell[edge_cell];
}
parameters {
  matrix[G, D] first_period_raw;
  array[T - 1] matrix[G, D] innovation_raw;
  matrix[Q, D] discrimination;
  vector[Q] first_threshold;
  vector<lower=0>[C - Q] gap;
  vector<lower=0>[D] within_sd, innovation_sd;
  cholesky_factor_corr[D] within_corr, innovation_corr;
}
transformed parameters {
  matrix[T * G, D] ideal_point;
  matrix[Q, D] loading;
  vector[C] threshold, cutpoint;
  {
    matrix[G, D] centred;
    matrix[D, D] step = diag_pre_multiply(innovation_sd, innovation_corr)';
    vector[Q] shrink = inv_sqrt(1 + rows_dot_self(
        discrimination * diag_pre_multiply(within_sd, within_corr)));
    for (d in 1:D) centred[:, d] = first_period_raw[:, d] - mean(first_period_raw[:, d]);
    ideal_point[1:G] = centred * cholesky_decompose(inverse_spd(crossprod(centred) / (G - 1)));
    for (t in 1:(T - 1)) {
      ideal_point[(t * G + 1):(t * G + G)] = ideal_point[(t * G - G + 1):(t * G)]
                                             + innovation_raw[t] * step;
    }
    for (c in 1:C) {
      if (c == 1 || cut_item[c] != cut_item[c - 1]) threshold[c] = first_threshold[cut_item[c]];
      else threshold[c] = threshold[c - 1] + gap[c - cut_item[c]];
    }
    loading = diag_pre_multiply(shrink, discrimination);
    cutpoint = threshold .* shrink[cut_item];
  }
}
model {
  vector[E + 2] cdf = append_row(
      Phi(cutpoint[edge_cut] - to_vector(ideal_point * loading')[edge_location]), [0, 1]');
  target += dot_product(count, log(cdf[above] - cdf[below]));

  to_vector(first_period_raw) ~ std_normal();
  for (t in 1:(T - 1)) to_vector(innovation_raw[t]) ~ std_normal();
  to_vector(discrimination) ~ normal(0, discrimination_sd);
  // Thresholds are sums of the first one and the gaps, so the Jacobian is 1.
  target += normal_lupdf(threshold | 0, threshold_sd);
  within_sd ~ cauchy(0, within_scale);
  innovation_sd ~ cauchy(0, innovation_scale);
  within_corr ~ lkj_corr_cholesky(within_lkj);
  innovation_corr ~ lkj_corr_cholesky(innovation_lkj);
}
