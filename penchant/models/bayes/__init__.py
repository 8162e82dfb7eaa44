"""Bayesian factorization by Gibbs sampling, after Salakhutdinov and Mnih (2008).

A rating is the level in which  score + logistic noise  falls between the user's thresholds: the
proportional odds model. Each column of the users and of the items is normal around a regression
on their features, and each precision, of a column or of a block of weights, has a gamma prior.
So there is no lambda to tune.

A sweep draws each user's thresholds (by Metropolis), then the noise of each rating and a weight
that makes it normal (Polson, Scott and Windle, 2013), then every number of every vector in turn,
and last the regressions and the precisions.
"""
